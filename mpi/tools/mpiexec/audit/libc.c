/* The functions of the C library that the module calls, or that the compiler may. None sets errno.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "audit.h"

enum { ERROR_MOST = 4095 };

static long call(long number, long a, long b, long c, long d, long e, long f)
{
#if defined __x86_64__
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    long result = number;
#elif defined __aarch64__
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    long result = x0;
#else
    /* On other processors the module loads the C library after all, for this one function. */
    long result = syscall(number, a, b, c, d, e, f);
#endif
    return result < 0 && result >= -ERROR_MOST ? -1 : result;
}

int open(const char *file, int oflag, ...)
{
    return (int)call(SYS_openat, AT_FDCWD, (long)file, oflag, 0, 0, 0);
}

int close(int fd)
{
    return (int)call(SYS_close, fd, 0, 0, 0, 0, 0);
}

off_t lseek(int fd, off_t offset, int whence)
{
    return call(SYS_lseek, fd, offset, whence, 0, 0, 0);
}

int access(const char *name, int type)
{
    return (int)call(SYS_faccessat, AT_FDCWD, (long)name, type, 0, 0, 0);
}

ssize_t readlink(const char *path, char *buf, size_t len)
{
    return call(SYS_readlinkat, AT_FDCWD, (long)path, (long)buf, (long)len, 0, 0);
}

int execve(const char *path, char *const argv[], char *const envp[])
{
    return (int)call(SYS_execve, (long)path, (long)argv, (long)envp, 0, 0, 0);
}

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    return (void *)call(SYS_mmap, (long)addr, (long)len, prot, flags, fd, offset);
}

int munmap(void *addr, size_t len)
{
    return (int)call(SYS_munmap, (long)addr, (long)len, 0, 0, 0, 0);
}

int mprotect(void *addr, size_t len, int prot)
{
    return (int)call(SYS_mprotect, (long)addr, (long)len, prot, 0, 0, 0);
}

/* The kernel adds 0 to the word, and wakes nobody. */
bool is_writable(void *word)
{
    return call(SYS_futex, (long)word, FUTEX_WAKE_OP_PRIVATE, 0, 0, (long)word,
                FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

void *memcpy(void *dest, const void *src, size_t n)
{
    for (size_t i = 0; i < n; i++)
        ((char *)dest)[i] = ((const char *)src)[i];
    return dest;
}

void *memset(void *s, int c, size_t n)
{
    for (size_t i = 0; i < n; i++)
        ((char *)s)[i] = (char)c;
    return s;
}

int memcmp(const void *s1, const void *s2, size_t n)
{
    const unsigned char *one = s1, *other = s2;
    for (; n > 0; n--, one++, other++)
        if (*one != *other)
            return *one - *other;
    return 0;
}

void *memmem(const void *haystack, size_t haystacklen, const void *needle, size_t needlelen)
{
    for (size_t i = 0; i + needlelen <= haystacklen; i++)
        if (memcmp((const char *)haystack + i, needle, needlelen) == 0)
            return (char *)haystack + i;
    return NULL;
}

size_t strlen(const char *s)
{
    size_t length = 0;
    while (s[length])
        length++;
    return length;
}

int strncmp(const char *s1, const char *s2, size_t n)
{
    for (; n > 0 && *s1 && *s1 == *s2; n--, s1++)
        s2++;
    return n > 0 ? (unsigned char)*s1 - (unsigned char)*s2 : 0;
}

int strcmp(const char *s1, const char *s2)
{
    return strncmp(s1, s2, SIZE_MAX);
}

char *strstr(const char *haystack, const char *needle)
{
    return memmem(haystack, strlen(haystack), needle, strlen(needle));
}

char *strchr(const char *s, int c)
{
    return memmem(s, strlen(s) + 1, &(char){(char)c}, 1);
}

char *basename(const char *filename)
{
    const char *name = filename + strlen(filename);
    while (name > filename && name[-1] != '/')
        name--;
    return (char *)name;
}
