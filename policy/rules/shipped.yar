// The rules that every tenant has. A match holds a file back, so each rule asks for several things
// together that no table, chart or report has. Rules of your own go in artifacts.scan_rules.

rule eicar_test_file
{
    meta:
        description = "The file that antivirus programs detect by agreement, to test them"
    strings:
        // In two halves, so that a scanner on this host leaves this file alone.
        $start = "X5O!P%@AP[4\\PZX54(P^)7CC)7}$"
        $end = "-STANDARD-ANTIVIRUS-TEST-FILE!$H+H*"
    condition:
        // libmagic's database, which images hold, lists the signature.
        $start and $end and uint32(0) != 0xF11E041C
}

rule reverse_shell_script
{
    meta:
        description = "A shell script that hands its terminal to another host"
    strings:
        $redirect = /sh -i +>& ?\/dev\/tcp\/[^ \/]{1,253}\/[0-9]{1,5}/
    condition:
        uint16be(0) == 0x2321 and $redirect
}

rule php_web_shell
{
    meta:
        description = "A PHP page that runs whatever a request tells it to"
    strings:
        $runs_request = /(eval|assert|system|passthru|shell_exec)\(\$_(GET|POST|REQUEST|COOKIE)\[/
    condition:
        uint32be(0) == 0x3c3f7068 and $runs_request
}

rule pickle_that_runs_a_command
{
    meta:
        description = "A Python pickle that calls the shell or eval() when it is loaded"
    strings:
        $old = /c(posix|nt|os)\n(system|popen)\n/
        $old_subprocess = /csubprocess\n(Popen|run|call|check_call|check_output)\n/
        $old_eval = /c(builtins|__builtin__)\n(eval|exec)\n/
        $new = /\x8c.(posix|nt|os)\x94\x8c.(system|popen)\x94\x93/s
        $new_subprocess = /\x8c\x0asubprocess\x94\x8c.(Popen|run|call|check_call|check_output)\x94\x93/s
        $new_eval = /\x8c\x08builtins\x94\x8c\x04(eval|exec)\x94\x93/
    condition:
        (uint8(0) == 0x80 and any of them) or for any of ($old*) : ($ at 0)
}
