"""Lists the system calls that sandboxed code may make. Others fail with "Operation not permitted".

Left out on purpose: sockets, new processes and programs, signals to any process, tracing, io_uring,
shared memory, keyrings, changing limits, and changing a file's mode, owner, times or attributes.
"""

import errno
import fcntl
import mmap
import os
import signal
import termios
from contextlib import suppress

from seccompy import Action, ArgCmp, CmpOp, Filter, FilterFlag, supported

from backcheck.sandbox._limits import FORK_FLAGS, PR_SET_PDEATHSIG

_CLONE_THREAD = 0x10000

_ALLOWED_BY_PURPOSE = {
    "files, whose paths Landlock checks": "read write readv writev pread64 pwrite64 lseek close dup dup2 "
    "dup3 getdents64 getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 "
    "close_range ftruncate fsync fdatasync umask",
    "file metadata, which imports need": "stat lstat fstat newfstatat statx access faccessat faccessat2 "
    "readlink readlinkat",
    "memory": "brk munmap mremap mprotect madvise",
    "threads and waiting": "futex set_robust_list set_tid_address rseq sched_yield nanosleep "
    "clock_nanosleep poll ppoll select pselect6 pause restart_syscall exit exit_group",
    "event loops, as in polars": "epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2",
    "its own signals": "rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack alarm setitimer getitimer",
    "facts about itself": "getpid gettid getppid getuid geteuid getgid getegid getrlimit getrusage times "
    "uname sysinfo getcpu getrandom clock_gettime clock_getres gettimeofday time",
}


def fork_filter() -> Filter:
    """Return a filter that holds each fork of a template until the worker allows it."""
    rules = Filter(default=Action.ALLOW, flags=FilterFlag.NEW_LISTENER)
    rules.notify("clone", args={0: FORK_FLAGS})
    return rules


def syscall_filter(*, may_fork: bool = False) -> Filter:
    """Return the allow-list. `may_fork` is safe only on top of `fork_filter`."""
    rules = Filter(default=Action.ERRNO | errno.EPERM)
    for name in " ".join(_ALLOWED_BY_PURPOSE.values()).split():
        with suppress(ValueError):  # ARM64 lacks the older calls.
            rules.allow(name)

    # Before Linux 6.2, Landlock let a file be emptied by opening it for reading with O_TRUNC. So allow
    # O_TRUNC only together with a mode for writing, which Landlock does check.
    for name, flags_position in (("open", 1), ("openat", 2)):
        with suppress(ValueError):
            rules.allow(name, args=[_masked_equal(flags_position, os.O_TRUNC, 0)])
            for mode in (os.O_WRONLY, os.O_RDWR):
                rules.allow(name, args=[_masked_equal(flags_position, os.O_ACCMODE, mode)])

    # Allow only private mappings. Shared pages can outlive their mapping, and so evade the memory and disk
    # limits.
    rules.allow("mmap", args=[_masked_equal(3, mmap.MAP_SHARED, 0)])

    # Allow new threads but not new processes. A filter cannot read clone3's flags, so that call reports "not
    # implemented", which makes the C library fall back on clone.
    rules.errno("clone3", errno.ENOSYS)
    rules.allow("clone", args=[_masked_equal(0, _CLONE_THREAD, _CLONE_THREAD)])
    if may_fork:
        rules.allow("clone", args={0: FORK_FLAGS})
        rules.allow("prctl", args={0: PR_SET_PDEATHSIG, 1: int(signal.SIGKILL)})

    # Allow only harmless commands. F_SETOWN, for example, could make the kernel signal another process.
    for command in (fcntl.F_DUPFD_CLOEXEC, fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_SETFL):
        rules.allow("fcntl", args={1: command})
    for command in (termios.FIOCLEX, termios.FIONCLEX):
        rules.allow("ioctl", args={1: command})
    rules.errno("ioctl", errno.ENOTTY)

    rules.allow("prlimit64", args={0: 0, 2: 0})  # A run may read its own limits but not set them.
    rules.allow("sched_getaffinity", args={0: 0})
    # `rules.program` compiles the filter, and `supported()` finds libc by starting a slow program. Both cache
    # their results, so using them here, before any fork, saves time in every run.
    _ = rules.program, supported()
    return rules


def _masked_equal(argument: int, mask: int, value: int) -> ArgCmp:
    """Return the seccomp condition `call_arguments[argument] & mask == value`."""
    return ArgCmp(argument, CmpOp.MASKED_EQ, value, mask=mask)
