#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# dpkg-buildpackage gives two packages that lintian accepts. The runtime one works where it is
# unpacked, and neither does anything to an adapter by being installed.
# shellcheck source=tests/support/programs.sh
source "$SUPPORT/programs.sh"

cd "$SCRATCH"
mkdir source
tar -C "$SUPPORT/../.." --anchored --exclude './build*' --exclude ./.git -c . | tar -C source -x
(cd source && env -i PATH=/usr/bin:/bin HOME="$SCRATCH" dpkg-buildpackage --build=binary --no-sign)
lintian --fail-on error,warning ./*.changes

expect_equal "hfi1u-run $(dpkg-deb --field hfi1u_*.deb Version)" "$(hfi1u-run --version)"
for package in hfi1u hfi1u-dkms; do
	dpkg-deb --raw-extract "$package"_*.deb "$package"
done
! grep -E 'modprobe|systemctl|deb-systemd|udevadm|hfi1u-ctl' ./*/DEBIAN/p[or]* ||
	fail "a maintainer script could touch an adapter"
diff <(cd source/kernel && ls -I meson.build) <(ls hfi1u-dkms/usr/src/hfi1u-*)
for command in hfi1u/usr/bin/*; do
	test -s "hfi1u/usr/share/man/man1/${command##*/}.1.gz"
	test -s "hfi1u/usr/share/bash-completion/completions/${command##*/}"
done
test -e "hfi1u$(sed 's/^driver //' hfi1u/etc/libibverbs.d/hfi1u.driver).so"

PATH=$SCRATCH/hfi1u/usr/bin:/usr/bin:/bin
port=$(free_port)
pair "tcp:$port" hfi1u-run ibv_rc_pingpong -c -p "$port" -- \
	hfi1u-run ibv_rc_pingpong -c -p "$port" localhost
