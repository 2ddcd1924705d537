# shellcheck shell=sh
# shellcheck source=/dev/null
. tests/support/guests-needs.sh
need_packages mpich

# The server's tools are unpacked and not installed, so that no daemon starts on this machine.
nfs_tools=${guests_cache:?}/nfs
if [ -d "$guests_cache/kernel" ] && [ ! -d "$nfs_tools" ]; then
    say "Unpacking Debian's NFS server into $nfs_tools"
    rm -rf "$nfs_tools.new"
    mkdir -p "$nfs_tools.new"
    (cd "$nfs_tools.new" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download \
        nfs-kernel-server libevent-core-2.1-7 libsqlite3-0 libtirpc3 libwrap0 libnsl2)
    unpack_packages "$nfs_tools"
    finish_folder "$nfs_tools"
fi
