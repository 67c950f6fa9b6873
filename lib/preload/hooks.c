/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Every function that the preload exports. A call that has nothing to do with RDMA pays a
 * comparison or two: it takes no lock, makes no further system call and stays signal-safe.
 */
#undef _FILE_OFFSET_BITS /* which would rename the functions defined here */
#undef _FORTIFY_SOURCE   /* which would define some of them itself */

#include "descriptor.h"
#include "netlink.h"
#include "next.h"
#include "sysfs.h"

#include <alloca.h>
#include <errno.h>
#include <stdarg.h>

/* Further names of a hook. With a 64-bit off_t, a large-file form is the same function. */
#define ALIAS(name, hook) \
	__asm__(".globl " #name "\n.type " #name ", @function\n.set " #name ", " #hook)

_Static_assert(sizeof(struct stat) == sizeof(struct stat64), "large-file forms are aliases");

/* The buffer is taken only when needed, as the caller may be on a small signal stack. */
#define REDIRECTED(path)                                                             \
	(unlikely(sysfs_is_rdma_path(path)) ? sysfs_redirect(path, alloca(PATH_MAX)) \
	 : unlikely(device_at(path))        ? DEVICE_STAND_IN                        \
					    : (path))

#define MODE_ARGUMENT(flags)                                               \
	({                                                                 \
		mode_t given = 0;                                          \
		va_list arguments;                                         \
                                                                           \
		va_start(arguments, flags);                                \
		if (((flags)&O_CREAT) || ((flags)&O_TMPFILE) == O_TMPFILE) \
			given = va_arg(arguments, mode_t);                 \
		va_end(arguments);                                         \
		given;                                                     \
	})

EXPORT int open(const char *path, int flags, ...)
{
	const struct device *device = device_at(path);

	if (unlikely(device))
		return device_open(device, flags);
	return next()->open(REDIRECTED(path), flags, MODE_ARGUMENT(flags));
}
ALIAS(open64, open);
ALIAS(__open_2, open);
ALIAS(__open64_2, open);

EXPORT int openat(int directory, const char *path, int flags, ...)
{
	const struct device *device = device_at(path);

	if (unlikely(device))
		return device_open(device, flags);
	return next()->openat(directory, REDIRECTED(path), flags, MODE_ARGUMENT(flags));
}
ALIAS(openat64, openat);
ALIAS(__openat_2, openat);
ALIAS(__openat64_2, openat);

EXPORT FILE *fopen(const char *path, const char *mode)
{
	return next()->fopen(REDIRECTED(path), mode);
}
ALIAS(fopen64, fopen);

EXPORT DIR *opendir(const char *path)
{
	return next()->opendir(REDIRECTED(path));
}

EXPORT int scandir(const char *path, struct dirent ***entries, int (*filter)(const struct dirent *),
		   int (*compare)(const struct dirent **, const struct dirent **))
{
	return next()->scandir(REDIRECTED(path), entries, filter, compare);
}
ALIAS(scandir64, scandir);

EXPORT int access(const char *path, int mode)
{
	return next()->access(REDIRECTED(path), mode);
}

EXPORT int euidaccess(const char *path, int mode)
{
	return next()->euidaccess(REDIRECTED(path), mode);
}
ALIAS(eaccess, euidaccess);

EXPORT int faccessat(int directory, const char *path, int mode, int flags)
{
	return next()->faccessat(directory, REDIRECTED(path), mode, flags);
}

EXPORT ssize_t readlink(const char *path, char *target, size_t size)
{
	return next()->readlink(REDIRECTED(path), target, size);
}

EXPORT ssize_t getxattr(const char *path, const char *name, void *value, size_t size)
{
	return next()->getxattr(REDIRECTED(path), name, value, size);
}

EXPORT ssize_t lgetxattr(const char *path, const char *name, void *value, size_t size)
{
	return next()->lgetxattr(REDIRECTED(path), name, value, size);
}

EXPORT int stat(const char *path, struct stat *status)
{
	return next()->stat(REDIRECTED(path), status);
}
ALIAS(stat64, stat);

EXPORT int lstat(const char *path, struct stat *status)
{
	return next()->lstat(REDIRECTED(path), status);
}
ALIAS(lstat64, lstat);

EXPORT int fstatat(int directory, const char *path, struct stat *status, int flags)
{
	return next()->fstatat(directory, REDIRECTED(path), status, flags);
}
ALIAS(fstatat64, fstatat);

EXPORT int statx(int directory, const char *path, int flags, unsigned int mask,
		 struct statx *status)
{
	return next()->statx(directory, REDIRECTED(path), flags, mask, status);
}

EXPORT int fstat(int descriptor, struct stat *status)
{
	if (next()->fstat(descriptor, status))
		return -1;
	if (unlikely(device_hides_behind(descriptor, status)))
		return next()->stat(DEVICE_STAND_IN, status);
	return 0;
}
ALIAS(fstat64, fstat);

/* What programs built against glibc before 2.33 call. x86-64 has had only one struct stat. */
int __xstat(int version, const char *path, struct stat *status);
int __lxstat(int version, const char *path, struct stat *status);
int __fxstat(int version, int descriptor, struct stat *status);

EXPORT int __xstat(int version UNUSED, const char *path, struct stat *status)
{
	return stat(path, status);
}
ALIAS(__xstat64, __xstat);

EXPORT int __lxstat(int version UNUSED, const char *path, struct stat *status)
{
	return lstat(path, status);
}
ALIAS(__lxstat64, __lxstat);

EXPORT int __fxstat(int version UNUSED, int descriptor, struct stat *status)
{
	return fstat(descriptor, status);
}
ALIAS(__fxstat64, __fxstat);

EXPORT ssize_t write(int descriptor, const void *data, size_t size)
{
	int errno_before = errno;
	ssize_t written = next()->write(descriptor, data, size);

	return likely(written >= 0) ? written
				    : device_retry_write(descriptor, data, size, errno_before);
}

EXPORT ssize_t sendmsg(int socket, const struct msghdr *message, int flags)
{
	if (unlikely(netlink_is_addressed(message)))
		return netlink_send(socket, message, flags);
	return next()->sendmsg(socket, message, flags);
}

EXPORT ssize_t recvmsg(int socket, struct msghdr *message, int flags)
{
	if (unlikely(netlink_has_answer(socket)))
		return netlink_receive(message, flags);
	return next()->recvmsg(socket, message, flags);
}
