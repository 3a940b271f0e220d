# Turns read-help's records of one program into its completion. Variable: shell, bash or zsh.
BEGIN { FS = "\t" }

function offer(word, help) {
    gsub(/'/, "'\\''", help)
    words[title] = words[title] (shell == "zsh" ? " '" word ":" help "'" : " " word)
}

$1 == "command" { titles[count++] = title = $2 }
$1 == "subcommand" { offer($2, $3) }
$1 == "option" && $2 != "Refused" && match($3, /--[A-Za-z0-9-]+/) { offer(substr($3, RSTART, RLENGTH), $4) }

END {
    name = "_" titles[0]
    gsub(/-/, "_", name)
    if (shell == "zsh")
        print "#compdef " titles[0] "\nlocal -a typed=(\"${(@)words[2,CURRENT-1]}\")\nlocal current=$PREFIX"
    else
        print name "() {\nlocal -a typed=(\"${COMP_WORDS[@]:1:COMP_CWORD-1}\")\nlocal current=${COMP_WORDS[COMP_CWORD]}"
    print "local word title=" titles[0] "\nlocal -a offers"
    print "for word in '' \"${typed[@]}\"; do\n    case $title${word:+ $word} in"
    for (i = 0; i < count; i++)
        printf "    '%s') title='%s' offers=(%s ) ;;\n", titles[i], titles[i], words[titles[i]]
    print "    *' --') offers=() && break ;;\n    esac\ndone"
    if (shell == "zsh") {
        print "[[ $current == -* ]] || offers=(${offers:#-*})"
        print "_describe " titles[0] " offers || _files"
    } else {
        print "COMPREPLY=()\nfor word in \"${offers[@]}\"; do"
        print "    [[ $word != \"$current\"* || ($word == -* && $current != -*) ]] || COMPREPLY+=(\"$word\")"
        print "done\n}\ncomplete -o default -F " name " " titles[0]
    }
}
