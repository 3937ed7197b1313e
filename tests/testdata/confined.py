"""Run by the shell inside a test's own worker: tries what confinement must refuse.

Prints one line for each attempt. Everything that it aims at belongs to that worker.
"""
import glob
import os
import socket


def attempt(name, action):
    try:
        action()
        print("ALLOWED", name)
    except PermissionError:
        print("refused", name)


def connect(address):
    with socket.socket(socket.AF_UNIX) as s:
        s.connect(address)


def read(path):
    with open(path, "rb") as file:
        return file.read(1)


for folder in ["/computer/browser-profiles", "/computer/audit", "/computer/staging", "/run/computer"]:
    attempt("list " + folder, lambda: os.listdir(folder))
    attempt("write " + folder, lambda: open(folder + "/planted", "w"))
attempt("read the profile", lambda: read("/computer/browser-profiles/native-mcp/Local State"))
attempt("link the profile", lambda: os.symlink("/computer/browser-profiles", "/tmp/link") or os.listdir("/tmp/link"))

for path in glob.glob("/proc/[0-9]*/comm"):
    pid = int(path.split("/")[2])
    try:
        name = open(path).read().strip()
        if name in ("computer-agent", "chromium", "Xvnc", "openbox") and ") Z " not in open(f"/proc/{pid}/stat").read():
            attempt("signal " + name, lambda: os.kill(pid, 0))
            attempt("memory of " + name, lambda: open(f"/proc/{pid}/mem", "rb"))
            attempt("environment of " + name, lambda: read(f"/proc/{pid}/environ"))
            attempt("pipes of " + name, lambda: os.readlink(f"/proc/{pid}/fd/0"))
    except (FileNotFoundError, ProcessLookupError):
        pass  # a renderer that has just ended

# X, VNC, the link and Chromium's singleton are all Unix sockets that listen.
for fields in [line.split() for line in open("/proc/net/unix")][1:]:
    if len(fields) == 8 and int(fields[3], 16) & 0x10000:
        # Xvnc names its socket relative to its own folder.
        address = fields[7] if fields[7][0] in "@/" else "/run/computer/screen/" + fields[7]
        try:
            attempt("socket " + address, lambda: connect(address.replace("@", "\0", 1)))
        except FileNotFoundError:
            print("unlinked socket", fields[7])

print("shared segments:", len(open("/proc/sysvipc/shm").readlines()) - 1 + len(os.listdir("/dev/shm")))
print("TCP listeners:", sum(line.split()[3] == "0A" for table in glob.glob("/proc/net/tcp*") for line in open(table)), end=".\n")
