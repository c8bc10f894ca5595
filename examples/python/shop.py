"""A shop that sells one thing through Paidonce. It ships when a signed delivery says so, and never twice."""

import json
import os
import re
import sqlite3
import sys
import traceback
import uuid
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.error import HTTPError
from urllib.parse import parse_qsl, urlsplit
from urllib.request import Request, urlopen

from standardwebhooks import Webhook, WebhookVerificationError


def setting(name: str) -> str:
    return os.environ.get(name) or sys.exit(f"{name} is not set")


PRICE = {"amount": 2_500_000, "currency": "NGN"}  # In kobo: NGN 25,000.
MAX_BODY_BYTES = 2**21  # An item's data can be up to 1 MiB.
ORDER_ID = re.compile(r"[0-9a-f-]{36}")

API = setting("PAIDONCE_URL")
API_KEY = setting("SHOP_KEY")
WEBHOOK = Webhook(setting("SHOP_SIGNING_SECRET"))
PORT = int(os.environ.get("PORT", "3000"))
ORIGIN = f"http://127.0.0.1:{PORT}"
DATABASE = os.environ.get("SHOP_DATABASE", "shop.sqlite")


@dataclass(frozen=True)
class Reply:
    status: int
    html: str = ""
    location: str | None = None


def query(sql: str, *values: str) -> list[Any]:
    """Runs one statement, and commits it."""
    with closing(sqlite3.connect(DATABASE)) as database, database:
        return database.execute(sql, values).fetchall()


def paidonce(method: str, path: str, body: object = None) -> dict[str, Any]:
    headers = {"Authorization": f"Bearer {API_KEY}", "Content-Type": "application/json"}
    data = None if body is None else json.dumps(body).encode()
    try:
        with urlopen(Request(f"{API}/v1{path}", data, headers, method=method), timeout=30) as response:
            return dict(json.load(response))
    except HTTPError as error:
        error.add_note(error.read().decode())
        raise


def storefront() -> Reply:
    """The order is named before the form is sent, so a double click makes one order and one checkout."""
    html = f"""<h1>A box of tea, NGN 25,000</h1>
        <form method="post" action="/buy">
          <input type="hidden" name="order" value="{uuid.uuid4()}">
          <label>Email <input type="email" name="email" required></label> <button>Buy</button>
        </form>"""
    return Reply(200, html)


def buy(form: dict[str, str]) -> Reply:
    order, email = form.get("order", ""), form.get("email")
    if not ORDER_ID.fullmatch(order) or not email:
        return Reply(400, "The form is incomplete.")
    items = [{"key": "tea", "kind": "parcel", "destination": "shop"}]
    paidonce("PUT", f"/orders/{order}", {**PRICE, "customer": {"email": email}, "items": items})
    checkout = {"return_url": f"{ORIGIN}/orders/{order}"}
    attempt = paidonce("PUT", f"/attempts/{order}", {"order": order, "account": "paystack", "checkout": checkout})
    return Reply(303, location=attempt["checkout"]["url"])


def show_order(order: str) -> Reply:
    """Where the payer comes back to. Anyone can open it, so it only asks and shows: it never ships."""
    paidonce("POST", f"/attempts/{order}/check")
    state = paidonce("GET", f"/orders/{order}")["state"]
    shipped = len(query("SELECT item FROM shipments WHERE order_id = ?", order))
    return Reply(200, f"<p>Your order is {state}. Parcels shipped: {shipped}.</p>")


def receive(body: bytes, headers: dict[str, str]) -> Reply:
    try:
        # The signature covers the bytes as they came, so verify before parsing.
        delivery = WEBHOOK.verify(body, headers)
    except WebhookVerificationError:
        return Reply(401)
    if delivery["type"] == "fulfilment.requested":
        key, order, item = (delivery["data"][field] for field in ("key", "order", "item"))
        # The row is the shipment, and its primary key decides. Checking first would let two repeats both pass.
        if query("INSERT INTO shipments VALUES (?, ?, ?) ON CONFLICT (key) DO NOTHING RETURNING key", key, order, item):
            print(f"Shipping {item} for order {order}", flush=True)
    return Reply(204)


class Shop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.answer(self.page)

    def do_POST(self) -> None:
        self.answer(self.action)

    def page(self, path: str) -> Reply:
        if path == "/":
            return storefront()
        order = path.removeprefix("/orders/")
        return show_order(order) if ORDER_ID.fullmatch(order) else Reply(404)

    def action(self, path: str) -> Reply:
        length = int(self.headers.get("Content-Length", "0"))
        if not 0 <= length <= MAX_BODY_BYTES:
            return Reply(413)
        body = self.rfile.read(length)
        if path == "/buy":
            return buy(dict(parse_qsl(body.decode())))
        return receive(body, dict(self.headers)) if path == "/deliveries" else Reply(404)

    def answer(self, route: Callable[[str], Reply]) -> None:
        try:
            reply = route(urlsplit(self.path).path)
        except (OSError, ValueError, sqlite3.Error):
            traceback.print_exc()
            reply = Reply(500, "That did not work. It is safe to try again.")
        self.send_response(reply.status)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        if reply.location:
            self.send_header("Location", reply.location)
        self.end_headers()
        self.wfile.write(reply.html.encode())


if __name__ == "__main__":
    query("CREATE TABLE IF NOT EXISTS shipments (key TEXT PRIMARY KEY, order_id TEXT NOT NULL, item TEXT NOT NULL)")
    with ThreadingHTTPServer(("127.0.0.1", PORT), Shop) as server:
        print(f"The shop is open at {ORIGIN}", flush=True)
        server.serve_forever()
