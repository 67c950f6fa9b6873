/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Creates, grows and maps a process's trace or stats file. */
#include "trace/record_file.h"

#include "hfi1u/clock.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

uint64_t record_time_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static int reserve(int fd, uint64_t offset, uint64_t size)
{
	struct rlimit limit;

	/* Going past the limit would raise SIGXFSZ in the application. */
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + size > limit.rlim_cur)
		return EFBIG;
	return posix_fallocate(fd, (off_t)offset, (off_t)size);
}

static int write_schema(int fd, struct record_header *header, void (*describe)(FILE *))
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return errno;
	describe(out);
	int error = fclose(out) ? ENOMEM : 0;

	header->schema_size = size;
	header->body_offset = align_up(header->schema_offset + size, RECORD_PAGE);
	if (!error)
		error = reserve(fd, 0, header->body_offset);
	if (!error && pwrite(fd, text, size, (off_t)header->schema_offset) != (ssize_t)size)
		error = EIO;
	free(text);
	return error;
}

static int map_header(struct record_file *file, int fd, const struct record_header *header)
{
	if (flock(fd, LOCK_EX))
		return errno;
	void *page = mmap(NULL, RECORD_PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return errno;
	/* A child must not keep its parent looking alive. */
	madvise(page, RECORD_PAGE, MADV_DONTFORK);
	file->header = memcpy(page, header, sizeof(*header));
	return 0;
}

static int cannot_write(struct failure *failure, int error, const char *path)
{
	return fail(failure, error, "cannot write %s: %m; make room, or set HFI1U_DIR elsewhere",
		    path);
}

int record_file_create(struct record_file *file, const struct record_format *format,
		       const char *directory, unsigned int spare_pages, void (*describe)(FILE *),
		       struct failure *failure)
{
	struct record_header header = {
		.version = format->version,
		.pid = getpid(),
		.started = record_time_now(),
		.schema_offset = (1ULL + spare_pages) * RECORD_PAGE,
	};
	char absolute[PATH_MAX]; /* the application may change directory */

	memcpy(header.magic, format->magic, sizeof(header.magic));
	snprintf(header.process, sizeof(header.process), "%s", program_invocation_short_name);
	if (!realpath(directory, absolute))
		return cannot_write(failure, errno, directory);
	if (snprintf(file->path, sizeof(file->path), "%s/%" PRIu32 "-%" PRIx64 "%s~", absolute,
		     header.pid, header.started, format->suffix) >= (int)sizeof(file->path))
		return cannot_write(failure, ENAMETOOLONG, directory);

	int fd = open(file->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0660);

	if (fd < 0)
		return cannot_write(failure, errno, file->path);
	int error = write_schema(fd, &header, describe) ?: map_header(file, fd, &header);

	close(fd);
	if (!error)
		return 0;
	unlink(file->path);
	return cannot_write(failure, error, file->path);
}

int record_file_publish(struct record_file *file, struct failure *failure)
{
	char hidden[PATH_MAX];

	memcpy(hidden, file->path, sizeof(hidden));
	*strrchr(file->path, '~') = '\0';
	if (rename(hidden, file->path) == 0)
		return 0;
	int error = errno;

	unlink(hidden);
	munmap(file->header, RECORD_PAGE);
	file->header = NULL;
	return cannot_write(failure, error, file->path);
}

static int reopen(const struct record_file *file)
{
	return open(file->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
}

int record_file_reserve(const struct record_file *file, uint64_t offset, uint64_t size)
{
	int fd = reopen(file);

	if (fd < 0)
		return errno;
	int error = reserve(fd, offset, size);

	close(fd);
	return error;
}

void *record_file_map(const struct record_file *file, void *address, uint64_t offset, size_t size)
{
	int fd = reopen(file);

	if (fd < 0)
		return NULL;
	void *mapping = mmap(address, size, PROT_READ | PROT_WRITE,
			     MAP_SHARED | (address ? MAP_FIXED : 0), fd, (off_t)offset);

	close(fd);
	return mapping == MAP_FAILED ? NULL : mapping;
}

void record_file_detach(void *address, size_t size)
{
	(void)mmap(address, size, PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
}
