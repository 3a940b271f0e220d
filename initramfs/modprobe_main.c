/* drover-modprobe: what a node's kernel runs, as `modprobe -q -- NAME`, when it needs a module. */
#include "base/error.h"
#include "initramfs/modules.h"

int main(int argc, char **argv)
{
    struct error err = { 0 };

    if (argc != 4 || !streq(argv[1], "-q") || !streq(argv[2], "--")) {
        (void)error_usage(&err, "only a node's kernel runs this program");
        return error_report("drover-modprobe", &err);
    }
    return modules_load(argv[3], &err) < 0;
}
