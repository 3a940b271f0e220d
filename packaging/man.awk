# Turns read-help's records of one program into its man page. Variables: section, version.
BEGIN { FS = "\t" }

function roff(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    return "\\&" text
}

$1 == "command" {
    part = ""
    top = NR == 1
    if (top) {
        program = $2
        synopsis = $3
        printf ".TH %s %s \"\" \"Drover %s\"\n.ad l\n.nh\n", toupper(program), section, version
        next
    }
    if (!listed++)
        print ".SH COMMANDS"
    print ".SS " roff($3)
}

$1 == "text" && synopsis {
    summary = $2
    sub(/\.( .*)?$/, "", summary)
    print ".SH NAME\n" program " \\- " substr(roff(summary), 3)
    print ".SH SYNOPSIS\n" roff(synopsis) "\n.SH DESCRIPTION"
    synopsis = ""
}

$1 == "text" && $2 != "" { print ($2 ~ /^ / ? ".br\n" : "") roff($2) }

$1 == "option" && (top || $3 != "-h, --help") {
    if (top && part != $2)
        print ".SH " toupper($2)
    part = $2
    print ".TP\n.B " roff($3) "\n" roff($4)
}

$1 == "example" { print (top ? ".SH EXAMPLE" : ".PP\nExample:") "\n.EX\n" roff($2) "\n.EE" }

END { print ".SH SEE ALSO\nThe manual, in share/doc/drover." }
