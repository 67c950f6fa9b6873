/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "control/directory.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHOOSE_ANOTHER "set HFI1U_DIR to a directory of your own"

static const char *variable(const char *name)
{
	const char *value = secure_getenv(name);

	return value && *value ? value : NULL;
}

static const char *default_path(char *buffer, size_t size)
{
	const char *runtime = variable("XDG_RUNTIME_DIR");
	struct stat status;

	if (!access(FABRIC_SYSTEM_DIRECTORY, F_OK))
		return FABRIC_SYSTEM_DIRECTORY;
	/* su and sudo can pass on another user's runtime directory. */
	if (runtime && !stat(runtime, &status) && status.st_uid == geteuid())
		snprintf(buffer, size, "%s/hfi1u", runtime);
	else
		snprintf(buffer, size, "/tmp/hfi1u-%u", geteuid());
	return buffer;
}

/* Inside a user namespace the real root has another number; it is whoever owns "/". */
static bool is_trusted(uid_t user)
{
	struct stat root;

	return user == geteuid() || user == 0 || (!stat("/", &root) && user == root.st_uid);
}

/* A group with its owner's number is, by the usual convention, that user alone. */
static bool others_can_replace_entries(const struct stat *status)
{
	bool shared_group = (status->st_mode & S_IWGRP) && status->st_gid != status->st_uid;

	return !(status->st_mode & S_ISVTX) && (shared_group || (status->st_mode & S_IWOTH));
}

static int check_owner(const char *path, struct stat *status, struct failure *failure)
{
	if (lstat(path, status))
		return fail(failure, errno,
			    "cannot use the fabric directory %.300s: %m; run a program under "
			    "hfi1u-run first, or correct HFI1U_DIR",
			    path);
	if (!is_trusted(status->st_uid))
		return fail(failure, EACCES,
			    "%.300s belongs to user %u, who could take over the "
			    "fabric; " CHOOSE_ANOTHER,
			    path, status->st_uid);
	return 0;
}

/* Consumes @path. */
static int check_up_to_root(char *path, struct failure *failure)
{
	for (;; path = dirname(path)) {
		struct stat status;
		int error = check_owner(path, &status, failure);

		if (error)
			return error;
		if (others_can_replace_entries(&status))
			return fail(failure, EACCES,
				    "other users can replace what is in %.300s; `chmod go-w` or "
				    "`chmod +t` it, or " CHOOSE_ANOTHER,
				    path);
		if (!strcmp(path, "/"))
			return 0;
	}
}

static int resolve(const char *path, char resolved[PATH_MAX], struct failure *failure)
{
	struct stat status;

	if (!realpath(path, resolved) || stat(resolved, &status))
		return fail(failure, errno,
			    "cannot use the fabric directory %.300s: %m; " CHOOSE_ANOTHER, path);
	if (!S_ISDIR(status.st_mode))
		return fail(failure, ENOTDIR, "%.300s is not a directory; " CHOOSE_ANOTHER, path);
	if (status.st_mode & S_IWOTH)
		return fail(
			failure, EACCES,
			"every user can write to %.300s; set HFI1U_DIR to a directory inside it",
			path);
	if (strlen(resolved) >= FABRIC_PATH_MAX)
		return fail(failure, ENAMETOOLONG,
			    "the fabric directory's path is over %d bytes; shorten HFI1U_DIR",
			    FABRIC_PATH_MAX - 1);
	return 0;
}

int fabric_directory_find(struct fabric_directory *directory, enum fabric_lookup lookup,
			  struct failure *failure)
{
	char fallback[PATH_MAX];
	char resolved[PATH_MAX];
	const char *path =
		variable(FABRIC_DIRECTORY_VARIABLE) ?: default_path(fallback, sizeof(fallback));
	struct stat status;

	if (lookup == FABRIC_CREATE && mkdir(path, S_IRWXU) && errno != EEXIST)
		return fail(failure, errno,
			    "cannot create the fabric directory %.300s: %m; create its parent, "
			    "or " CHOOSE_ANOTHER,
			    path);

	/* The name as given is checked too: in /tmp it could be a link that someone planted. */
	int error = check_owner(path, &status, failure) ?: resolve(path, resolved, failure);
	if (error)
		return error;
	memcpy(directory->path, resolved, strlen(resolved) + 1);
	return check_up_to_root(resolved, failure);
}

int fabric_parse_node(const char *text, uint32_t *node, struct failure *failure)
{
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	if (end == text || *end || number >= FABRIC_MAX_NODES)
		return fail(failure, EINVAL, "there is no node '%.40s'; give a number from 0 to %d",
			    text, FABRIC_MAX_NODES - 1);
	*node = number;
	return 0;
}

int fabric_current_node(uint32_t *node, struct failure *failure)
{
	return fabric_parse_node(variable(FABRIC_NODE_VARIABLE) ?: "0", node, failure);
}
