# Prints each place where the input is not as the OpenAPI description $api[0] says of $route.
def misfits($given; $at):
    (if $given["$ref"] then $api[0].components.schemas[$given["$ref"] | sub(".*/"; "")] else $given end)
        as $schema
    | ([$schema.type] | flatten | map(sub("integer"; "number"))) as $types
    | type as $type
    | if $types | index($type) | not then "\($at) is \($type)"
      elif $type == "array" then .[] | misfits($schema.items; "\($at)[]")
      elif $type == "object" and $schema.properties then
          (($schema.properties | keys) - keys | .[] | "\($at) lacks \(.)"),
          (to_entries[] | .key as $key | .value
              | if $schema.properties[$key] then misfits($schema.properties[$key]; "\($at).\($key)")
                else "\($at).\($key) is not described" end)
      else empty end;

misfits($api[0].paths[$route].get.responses["200"].content["application/json"].schema; $route)
