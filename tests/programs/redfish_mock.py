#!/usr/bin/python3
"""A Redfish service, after DMTF's DSP0266, on 127.0.0.1.

Usage: redfish_mock.py PORT PEM FOLDER. FOLDER/fault names a way to misbehave, and FOLDER/orders
gets a line for each change that it accepts. It has the system "1", and with the fault
"two-systems" also "2".
"""
import base64
import http.server
import json
import pathlib
import ssl
import sys
import threading

PASSWORD = 'p@ss: "w0rd"'
SYSTEMS = "/redfish/v1/Systems"
RESET_TYPES = ["On", "ForceOff", "GracefulShutdown", "ForceRestart"]
TARGETS = ["None", "Pxe", "Hdd"]
port, pem, folder = int(sys.argv[1]), sys.argv[2], pathlib.Path(sys.argv[3])
states = {"1": ["Off"], "2": ["On"]}  # what each will report in turn; the last one stays
boot = {"BootSourceOverrideTarget": "None", "BootSourceOverrideEnabled": "Disabled",
        "BootSourceOverrideMode": "Legacy"}


def fault():
    return (folder / "fault").read_text().strip()


def etag():
    return 'W/"%x"' % abs(hash(str(boot)))


def record(order):
    with open(folder / "orders", "a") as orders:
        print(order, file=orders)


def system(name):
    path = f"{SYSTEMS}/{name}"
    return {
        "@odata.id": path,
        "@odata.type": "#ComputerSystem.v1_13_0.ComputerSystem",
        "Id": name,
        "Name": "System",
        "PowerState": states[name].pop(0) if len(states[name]) > 1 else states[name][0],
        "Boot": {**boot, "BootSourceOverrideTarget@Redfish.AllowableValues": TARGETS},
        "Actions": {"#ComputerSystem.Reset": {
            "target": path + "/Actions/ComputerSystem.Reset",
            "ResetType@Redfish.AllowableValues": RESET_TYPES}},
    }


class Service(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def log_message(self, *_):
        pass

    def send(self, status, body=None, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode() if body else b""
        self.send_response(status)
        headers.update({"OData_Version": "4.0", "Content_Type": "application/json"})
        if status != 204:
            headers["Content_Length"] = len(data)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(data)

    def fail(self, status, name, message, **headers):
        info = {"MessageId": "Base.1.8." + name, "Message": message, "Resolution": "Correct it."}
        self.send(status, {"error": {"code": "Base.1.8.GeneralError", "message": "See ExtendedInfo.",
                                     "@Message.ExtendedInfo": [info]}}, **headers)

    def admits(self):
        size = int(self.headers.get("Content-Length", 0))
        self.body = json.loads(self.rfile.read(size)) if size else None
        secret = "Basic " + base64.b64encode(b"admin:" + PASSWORD.encode()).decode()
        if fault() == "hang":
            record("hanging")
            threading.Event().wait(120)
        elif fault() == "html":
            self.send(200, b"<html>Log in</html>")
        elif fault() == "busy-once":
            (folder / "fault").write_text("")
            self.fail(503, "ServiceTemporarilyUnavailable", "Busy.", Retry_After=1)
        elif self.path != "/redfish/v1/" and self.headers.get("Authorization") != secret:
            self.fail(401, "NoValidSession", "No valid session.", WWW_Authenticate="Basic")
        elif self.body is not None and self.headers.get("Content-Type") != "application/json":
            self.fail(415, "HeaderInvalid", "The media type is not supported.")
        elif self.body is not None and fault() == "read-only":
            self.fail(403, "InsufficientPrivilege", "There are insufficient privileges.")
        elif self.body is not None and fault() == "indiscreet":
            self.fail(500, "InternalError", "Login with %s failed." % PASSWORD)
        else:
            return True
        return False

    def do_GET(self):
        names = ["1", "2"] if fault() == "two-systems" else ["1"]
        if not self.admits():
            return
        if self.path == "/redfish/v1/":
            link = "@127.0.0.1:%d%s" % (port, SYSTEMS) if fault() == "foreign-link" else SYSTEMS + "/"
            self.send(200, {"RedfishVersion": "1.11.0", "Systems": {"@odata.id": link}})
        elif self.path == SYSTEMS + "/":
            self.send(308, Location=SYSTEMS)
        elif self.path == SYSTEMS:
            self.send(200, {"Members@odata.count": len(names),
                            "Members": [{"@odata.id": f"{SYSTEMS}/{name}"} for name in names]})
        elif self.path in [f"{SYSTEMS}/{name}" for name in names]:
            self.send(200, system(self.path[-1]), ETag=etag())
        else:
            self.fail(404, "ResourceMissingAtURI", "The resource was not found.")

    def do_POST(self):
        if not self.admits():
            return
        kind = self.body.get("ResetType")
        wanted = "On" if kind == "On" else "Off"
        if self.path != SYSTEMS + "/1/Actions/ComputerSystem.Reset":
            self.fail(405, "OperationNotAllowed", "The method is not allowed.", Allow="GET")
        elif kind not in RESET_TYPES:
            self.fail(400, "ActionParameterNotSupported", "That ResetType is not supported.")
        elif states["1"][-1] == wanted:
            self.fail(409, "NoOperation", "The system is in that state already.")
        else:
            record(kind)
            states["1"] = ["Powering" + wanted] * 2 + [wanted]
            self.send(204)

    def do_PATCH(self):
        if not self.admits():
            return
        changes = self.body["Boot"]
        if self.headers.get("If-Match") != etag():
            self.fail(412 if self.headers.get("If-Match") else 428, "PreconditionFailed", "Bad ETag.")
        elif changes["BootSourceOverrideTarget"] not in TARGETS:
            self.fail(400, "PropertyValueNotInList", "The value is not in the list.")
        else:
            boot.update(changes)
            record(" ".join(boot.values()))
            self.send(204)


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(pem)
server = http.server.ThreadingHTTPServer(("127.0.0.1", port), Service)
server.handle_error = lambda *_: None  # a client that distrusts the certificate hangs up
server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
(folder / "listening").touch()
server.serve_forever()
