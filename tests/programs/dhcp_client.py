#!/usr/bin/python3
"""Asks for an address as boot firmware does, and prints a line for each server that answers."""
import argparse
import os
import select
import socket
import struct
import sys
import time
import uuid

KINDS = {  # vendor class, architecture, user class
    "bios": (b"PXEClient:Arch:00000:UNDI:002001", 0, None),
    "uefi": (b"PXEClient:Arch:00007:UNDI:003016", 7, None),
    "http": (b"HTTPClient:Arch:00016:UNDI:003001", 16, None),
    "ipxe": (b"PXEClient:Arch:00000:UNDI:002001", 0, b"iPXE"),
    "bmc": (b"udhcp 1.35", None, None),
}
DISCOVER, OFFER, REQUEST, ACK = 1, 2, 3, 5
COOKIE = bytes([99, 130, 83, 99])


def encode(options):
    return b"".join(bytes([code, len(value)]) + value for code, value in options if value)


def decode(data):
    options = {}
    while len(data) > 1 and data[0] != 255:
        size = 2 + data[1] if data[0] else 1
        options[data[0]], data = data[2:size], data[size:]
    return options


def agent_id(text):
    return bytes.fromhex(text[2:]) if text.startswith("0x") else os.fsencode(text)


def exchange(line, args, kind, extra, seconds):
    vendor, architecture, user = KINDS[args.kind]
    number = os.urandom(4)
    options = [
        (53, bytes([kind])),
        (55, bytes([1, 3, 43, 60, 66, 67])),
        (60, vendor),
        (93, architecture is not None and struct.pack("!H", architecture)),
        (77, user),
        (97, args.uuid and b"\0" + uuid.UUID(args.uuid).bytes_le),
        *extra,
        (82, encode([(1, agent_id(args.port)), (2, agent_id(args.switch))])),
    ]
    header = bytes([1, 1, 6, 0]) + number + struct.pack("!HH", 0, 0x8000) + bytes(16)
    header += bytes.fromhex(args.mac.replace(":", "")).ljust(16 + 64 + 128, b"\0")
    line.sendto((header + COOKIE + encode(options) + b"\xff").ljust(548, b"\0"), ("<broadcast>", 67))
    deadline, replies = time.monotonic() + seconds, []
    while len(replies) < args.servers:
        if not select.select([line], [], [], max(deadline - time.monotonic(), 0))[0]:
            break
        reply = line.recv(2048)
        if reply[0] == 2 and reply[4:8] == number:
            replies.append(reply)
    return replies


def describe(reply):
    options = decode(reply[240:])
    words = [socket.inet_ntoa(reply[16:20])]
    words += [(options.get(67) or reply[108:236]).rstrip(b"\0").decode()]
    words += ["router=" + socket.inet_ntoa(options[3])] if 3 in options else []
    words += ["for=" + options[60].decode()] if args.verbose and 60 in options else []
    words += ["menu"] if args.verbose and 9 in decode(options.get(43, b"")) else []
    return " ".join(filter(None, words))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("interface")
parser.add_argument("mac")
parser.add_argument("--kind", choices=KINDS, default="bios")
parser.add_argument("--uuid")
parser.add_argument("--port", default="", help="option 82, as a switch adds it; 0x... for bytes")
parser.add_argument("--switch", default="")
parser.add_argument("--servers", type=int, default=1, help="how many must answer")
parser.add_argument("--tries", type=int, default=60)
parser.add_argument("--take", action="store_true", help="go on to request the address")
parser.add_argument("--verbose", action="store_true")
args = parser.parse_args()

line = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
line.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
line.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, args.interface.encode())
line.bind(("", 68))
for _ in range(args.tries):
    offers = exchange(line, args, DISCOVER, [], 0.25)
    if len(offers) < args.servers:
        continue
    if args.take:
        offer = max(offers, key=lambda reply: reply[16:20])
        args.servers = 1
        if not exchange(line, args, REQUEST, [(50, offer[16:20]), (54, decode(offer[240:])[54])], 2):
            continue
    print("\n".join(sorted(map(describe, offers))))
    sys.exit(0)
sys.exit(1)
