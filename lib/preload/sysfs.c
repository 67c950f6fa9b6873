/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "sysfs.h"

#include "device.h"
#include "fabric.h"
#include "next.h"

#include <pthread.h>

#define SYSFS_ROOT "/sys"

/* What stands for SYSFS_ROOT; empty if nothing does. */
static char root[PATH_MAX];

static void find_root(void)
{
	if (next()->access(SYSFS_RDMA_CLASS "/" FABRIC_DEVICE_NAME, F_OK) == 0)
		return;

	const struct fabric_place *place = fabric_place();

	if (place)
		snprintf(root, sizeof(root), "%s/" FABRIC_SYSFS_FORMAT, place->directory.path,
			 place->node);
}

bool sysfs_has_our_device(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_root);
	return root[0];
}

/* What follows @name and its slashes, or NULL if @path does not begin with that whole name. */
static const char *after(const char *path, const char *name)
{
	size_t length = strlen(name);

	if (strncmp(path, name, length) != 0 || (path[length] && path[length] != '/'))
		return NULL;
	return path + length + strspn(path + length, "/");
}

static void remove_dangling_links(DIR *ours)
{
	for (const struct dirent *entry; (entry = readdir(ours));)
		if (next()->faccessat(dirfd(ours), entry->d_name, F_OK, 0) && errno == ENOENT)
			unlinkat(dirfd(ours), entry->d_name, 0);
}

/* A name that is there already stays: it is ours, or the same link. */
static void add_links(DIR *ours, DIR *host, const char *class)
{
	for (const struct dirent *entry; (entry = readdir(host));) {
		char target[sizeof(SYSFS_RDMA_CLASS "_verbs/") + NAME_MAX];

		snprintf(target, sizeof(target), "%s/%s", class, entry->d_name);
		if (symlinkat(target, dirfd(ours), entry->d_name) && errno != EEXIST)
			return;
	}
}

/* Makes @our_class list the host's devices beside our own. */
static void merge_host_devices(const char *our_class, const char *class)
{
	DIR *ours = next()->opendir(our_class);
	DIR *host = next()->opendir(class);

	if (ours && host)
		add_links(ours, host, class);
	if (host)
		closedir(host);
	if (ours) {
		remove_dangling_links(ours);
		closedir(ours);
	}
}

static const char *redirect(const char *path, char buffer[PATH_MAX])
{
	const struct {
		const char *class;
		const char *name;
	} entries[] = {
		{ SYSFS_RDMA_CLASS, FABRIC_DEVICE_NAME },
		{ SYSFS_RDMA_CLASS "_verbs", uverbs_device.name },
		{ SYSFS_RDMA_CLASS "_verbs", "abi_version" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		const char *inside = after(path, entries[i].class);

		if (!inside || (*inside && !after(inside, entries[i].name)))
			continue;
		if (!sysfs_has_our_device() ||
		    snprintf(buffer, PATH_MAX, "%s%s", root, path + strlen(SYSFS_ROOT)) >= PATH_MAX)
			return path;
		if (!*inside)
			merge_host_devices(buffer, entries[i].class);
		return buffer;
	}
	return path;
}

const char *sysfs_redirect(const char *path, char buffer[PATH_MAX])
{
	int saved_errno = errno;
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	path = redirect(path, buffer);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
	return path;
}
