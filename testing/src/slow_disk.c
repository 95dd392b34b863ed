// Makes each flush to disk take 10 ms longer, in the programs that preload this library.

#define _GNU_SOURCE
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void wait_for_the_disk(void) {
    // The file tells the test that the library is in use. The compiler is given its name.
    close(open(WITNESS, O_CREAT | O_WRONLY | O_CLOEXEC, 0600));
    usleep(10 * 1000);
}

int fsync(int file) {
    wait_for_the_disk();
    return syscall(SYS_fsync, file);
}

int fdatasync(int file) {
    wait_for_the_disk();
    return syscall(SYS_fdatasync, file);
}
