# shellcheck shell=sh
# The runtimes, and in place of an image registry a base system and the packages that the recipes
# install, which the tests serve on loopback.

need_packages apt-utils debootstrap docker.io dpkg-dev file gfortran git iproute2 iptables \
    libmpich-dev libopenmpi-dev mpich podman rpm runc
need_conda containers apptainer docker-compose
[ "$(uname -m)" != x86_64 ] || need_conda old-glibc sysroot_linux-64=2.17
[ "$(uname -m)" != x86_64 ] || need_conda glibc-2.28 sysroot_linux-64=2.28

make_base() {
    say "Making a base system in $1"
    rm -rf "$1"
    mkdir -p "$1/packages"
    debootstrap --variant=minbase bookworm "$1/root" >"$1/log"
    chroot "$1/root" apt-get -qq update
    chroot "$1/root" apt-get -qq install --download-only --no-install-recommends \
        cmake g++ gcc gfortran ibverbs-providers libc6-dev libfabric-dev libhwloc-dev \
        libibverbs-dev librdmacm-dev make mpich openssh-server pkg-config python3 >>"$1/log"
    mv "$1"/root/var/cache/apt/archives/*.deb "$1/packages"
    (cd "$1/packages" && apt-ftparchive packages . >Packages)
    echo 'deb [trusted=yes] http://127.0.0.1:8000 ./' >"$1/root/etc/apt/sources.list"
    echo force-unsafe-io >"$1/root/etc/dpkg/dpkg.cfg.d/quick"
    (cd "$1/root" && rm -rf dev/* var/lib/apt/lists/* var/cache/apt/*.bin usr/share/doc/* \
        usr/share/locale/*)
    chown -hR 0:0 "$1/root" # Apptainer builds where no other id is mapped
    cp containers/Dockerfile "$1/made-for"
}

if [ "$(id -u)" = 0 ] && command -v debootstrap >/dev/null &&
    ! cmp -s containers/Dockerfile build/base/made-for; then
    make_base build/base
fi
