/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "trace/retention.h"

#include "trace/record_set.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* With "~", a file whose writer died while making it. */
#define RECORD_NAME "+([0-9])-+([0-9a-f]).@(trace|stats)?(~)"
#define OPEN_FLAGS (O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)

struct ended_file {
	const char *name;
	uint64_t ended;
	uint64_t started;
	uint64_t bytes;
};

static int is_record(const struct dirent *entry)
{
	return fnmatch(RECORD_NAME, entry->d_name, FNM_EXTMATCH) == 0;
}

static void read_times(int fd, const struct stat *status, uint64_t now, struct ended_file *file)
{
	struct record_header header;

	/* For a file that cannot say; one that is only now being made thus counts as new. */
	file->ended = file->started = (uint64_t)status->st_mtime * SECOND + status->st_mtim.tv_nsec;
	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.magic, "hfi1u", 5) != 0)
		return;
	file->started = header.started;
	if (!header.ended) {
		header.ended = now;
		if (pwrite(fd, &header.ended, sizeof(header.ended),
			   offsetof(struct record_header, ended)) < 0)
			return;
	}
	file->ended = header.ended;
}

static bool has_ended(int directory, uint64_t now, struct ended_file *file)
{
	int fd = openat(directory, file->name, O_RDWR | OPEN_FLAGS);
	struct stat status;

	if (fd < 0 && errno == EACCES) /* another member of the group's */
		fd = openat(directory, file->name, O_RDONLY | OPEN_FLAGS);
	if (fd < 0)
		return false;
	bool ended = !record_writer_is_alive(fd) && fstat(fd, &status) == 0;

	if (ended) {
		file->bytes = status.st_blocks * 512ULL;
		read_times(fd, &status, now, file);
	}
	close(fd);
	return ended;
}

static int newest_first(const void *left, const void *right)
{
	const struct ended_file *one = left, *other = right;
	uint64_t one_time = one->ended, other_time = other->ended;

	if (one_time == other_time) {
		one_time = one->started;
		other_time = other->started;
	}
	return (one_time < other_time) - (one_time > other_time);
}

static void remove_excess(int directory, struct ended_file *files, size_t count,
			  const struct retention *limits)
{
	uint64_t now = record_time_now(), bytes = 0, most_bytes = limits->bytes;
	struct statvfs disk;

	if (fstatvfs(directory, &disk) == 0 && disk.f_blocks)
		most_bytes = MIN(most_bytes, disk.f_blocks * disk.f_frsize / 4);
	qsort(files, count, sizeof(*files), newest_first);
	for (size_t i = 0, kept = 0; i < count; i++) {
		if (kept >= limits->files || files[i].ended + limits->age < now ||
		    (kept >= limits->newest && bytes + files[i].bytes > most_bytes)) {
			unlinkat(directory, files[i].name, 0);
		} else {
			bytes += files[i].bytes;
			kept++;
		}
	}
}

static void visit(int directory, const struct retention *limits)
{
	struct dirent **entries;
	int total = scandirat(directory, ".", &entries, is_record, NULL);

	if (total < 0)
		return;
	struct ended_file *files = calloc(total + 1, sizeof(*files));
	uint64_t now = record_time_now();
	size_t count = 0;

	for (int i = 0; files && i < total; i++) {
		files[count].name = entries[i]->d_name;
		count += has_ended(directory, now, &files[count]);
	}
	if (count)
		remove_excess(directory, files, count, limits);
	for (int i = 0; i < total; i++)
		free(entries[i]);
	free(entries);
	free(files);
}

/* The kernel may not have dropped the process's lock yet, so that is not asked. */
void records_note_end(const char *directory, uint32_t pid)
{
	DIR *listing = opendir(directory);
	struct ended_file file;
	struct stat status;

	for (struct dirent *entry; listing && (entry = readdir(listing));) {
		if (strtoul(entry->d_name, NULL, 10) != pid || !is_record(entry))
			continue;
		int fd = openat(dirfd(listing), entry->d_name, O_RDWR | OPEN_FLAGS);

		if (fd < 0)
			continue;
		if (fstat(fd, &status) == 0)
			read_times(fd, &status, record_time_now(), &file);
		close(fd);
	}
	if (listing)
		closedir(listing);
}

void records_tidy(const char *directory, const struct retention *limits)
{
	int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return;
	visit(fd, limits);
	close(fd);
}
