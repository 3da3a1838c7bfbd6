"""Whether a path lies on another computer."""

from pathlib import Path

import psutil

_NETWORK_SYSTEMS = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "webdav", "davfs", "9p"),
    *("fuse.sshfs", "fuse.gvfsd-fuse", "fuse.rclone"),
}


def is_on_a_share(path: Path) -> bool:
    """The path need not exist yet."""
    path = path.resolve()
    # On Windows, resolving turns a mapped drive's letter into its server's name.
    if path.drive:
        return not path.drive.endswith(":")
    mounts = [
        one for one in psutil.disk_partitions(all=True) if path.is_relative_to(one.mountpoint)
    ]
    # Of several at one place, the last is on top.
    nearest = max(reversed(mounts), key=lambda one: len(one.mountpoint), default=None)
    return nearest is not None and nearest.fstype in _NETWORK_SYSTEMS
