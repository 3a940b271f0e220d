# Turns read-help's records into docs/commands.md.
BEGIN {
    FS = "\t"
    print "# Commands\n"
    print "`make reference` writes this page from each command's `--help`, as it does the man pages."
    print "[Slurm commands](slurm.md) has `sbatch`, `srun` and the rest.\n"
    print "NODES is a hostlist (`n[001-016],gpu1`), `@PARTITION`, `@profile:NAME` or `@all`. IMAGE is"
    print "`NAME` or `NAME@N`. The exit status is 0 for success, 1 for failure and 2 for wrong usage."
}

function cell(text) {
    gsub(/\|/, "\\|", text)
    return text
}

function finish() {
    if (title ~ /^drover/ && !groups)
        printf "\n## %s\n\n`%s`\n\n%s%s", title, usage, text,
            options ? "| Option | Meaning |\n|---|---|\n" options "\n" : ""
    if (title ~ /^drover/ && !groups)
        printf "Example: `%s`\n", example
}

$1 == "command" { finish(); title = $2; usage = $3; text = options = groups = "" }
$1 == "text" { text = text $2 "\n" }
$1 == "subcommand" { groups = 1 }
$1 == "option" && $3 != "-h, --help" { options = options "| `" cell($3) "` | " cell($4) " |\n" }
$1 == "example" { example = $2 }
END { finish() }
