"""As much of Home Assistant's WebSocket API as the link needs, on loopback."""

from aiohttp import web

TOKEN = "a.very.secret"


class FakeHomeAssistant:
    """`answers` has each command's result, or a function from the request to that."""

    def __init__(self):
        self.states = {"light.hall": {"s": "off", "a": {"brightness": None}, "c": "boot"}}
        self.requests, self.socket, self._subscriptions = [], None, {}
        self.config = {"state": "RUNNING", "unit_system": {"temperature": "°F"}}
        self.config |= {"time_zone": "America/Chicago", "latitude": 41.88123, "longitude": -87.6}
        self.answers = {
            "auth/current_user": {"id": "owner", "is_admin": True},
            "get_config": self.config,
            "call_service": {"context": {"id": "ours"}},
            "subscribe_events": None,
            "subscribe_entities": None,
            **{f"config/{name}_registry/list": [] for name in ("entity", "device", "area")},
        }

    async def start(self):
        application = web.Application()
        application.router.add_get("/api/websocket", self._serve)
        self._runner = web.AppRunner(application, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def stop(self):
        await self._runner.cleanup()

    def add(self, entity, state="off", **attributes):
        self.states[entity] = {"s": state, "a": attributes, "c": "boot"}

    def asked(self, kind):
        return [request for request in self.requests if request["type"] == kind]

    async def emit(self, kind, event):
        await self.socket.send_json(
            {"id": self._subscriptions[kind], "type": "event", "event": event}
        )

    async def change(self, entity, **news):
        await self.emit("subscribe_entities", {"c": {entity: {"+": news}}})

    async def _serve(self, request):
        self.socket = socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "auth_required"})
        is_known = (await socket.receive_json())["access_token"] == TOKEN
        await socket.send_json({"type": "auth_ok" if is_known else "auth_invalid"})
        async for frame in socket:
            self.requests.append(asked := frame.json())
            self._subscriptions[asked.get("event_type", asked["type"])] = asked["id"]
            reply = await self._reply(asked)
            if not socket.closed:
                await socket.send_json({"id": asked["id"], "type": "result", **reply})
            if asked["type"] == "subscribe_entities":
                await self.emit("subscribe_entities", {"a": self.states})
        return socket

    async def _reply(self, asked):
        answer = self.answers.get(asked["type"], LookupError("unknown_command", "Unknown."))
        if callable(answer):
            answer = await answer(asked)
        if isinstance(answer, LookupError):
            code, message = answer.args
            return {"success": False, "error": {"code": code, "message": message}}
        return {"success": True, "result": answer}
