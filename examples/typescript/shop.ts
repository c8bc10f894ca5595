// A shop that sells one thing through Paidonce. It ships when a signed delivery says so, and never twice.

import { createServer, type IncomingMessage } from "node:http";
import { DatabaseSync } from "node:sqlite";
import { Webhook, WebhookVerificationError } from "standardwebhooks";

const PRICE = { amount: 2_500_000, currency: "NGN" }; // In kobo: NGN 25,000.
const MAX_BODY_BYTES = 2 ** 21; // An item's data can be up to 1 MiB.
const ORDER_ID = /^[0-9a-f-]{36}$/;

const api = setting("PAIDONCE_URL");
const apiKey = setting("SHOP_KEY");
const webhook = new Webhook(setting("SHOP_SIGNING_SECRET"));
const port = Number(process.env.PORT ?? 3000);
const origin = `http://127.0.0.1:${port}`;

const database = new DatabaseSync(process.env.SHOP_DATABASE ?? "shop.sqlite");
database.exec("CREATE TABLE IF NOT EXISTS shipments (key TEXT PRIMARY KEY, order_id TEXT NOT NULL, item TEXT NOT NULL)");
const sql = database.createTagStore();

type Reply = { status: number; html?: string; location?: string };
type Delivery = { type: string; data: { key: string; order: string; item: string } };

function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set`);
  return value;
}

async function paidonce<Answer>(method: string, path: string, body?: object): Promise<Answer> {
  const response = await fetch(`${api}/v1${path}`, {
    method,
    headers: { authorization: `Bearer ${apiKey}`, "content-type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(30_000),
  });
  if (!response.ok) throw new Error(`${method} ${path} answered ${response.status}: ${await response.text()}`);
  return (await response.json()) as Answer;
}

/** The order is named before the form is sent, so a double click makes one order and one checkout. */
function storefront(): Reply {
  const html = `<h1>A box of tea, NGN 25,000</h1>
    <form method="post" action="/buy">
      <input type="hidden" name="order" value="${crypto.randomUUID()}">
      <label>Email <input type="email" name="email" required></label> <button>Buy</button>
    </form>`;
  return { status: 200, html };
}

async function buy(form: URLSearchParams): Promise<Reply> {
  const order = form.get("order") ?? "";
  const email = form.get("email");
  if (!ORDER_ID.test(order) || !email) return { status: 400, html: "The form is incomplete." };
  await paidonce("PUT", `/orders/${order}`, {
    ...PRICE,
    customer: { email },
    items: [{ key: "tea", kind: "parcel", destination: "shop" }],
  });
  const attempt = await paidonce<{ checkout: { url: string } }>("PUT", `/attempts/${order}`, {
    order,
    account: "paystack",
    checkout: { return_url: `${origin}/orders/${order}` },
  });
  return { status: 303, location: attempt.checkout.url };
}

/** Where the payer comes back to. Anyone can open it, so it only asks and shows: it never ships. */
async function showOrder(order: string): Promise<Reply> {
  await paidonce("POST", `/attempts/${order}/check`);
  const { state } = await paidonce<{ state: string }>("GET", `/orders/${order}`);
  const shipped = sql.all`SELECT item FROM shipments WHERE order_id = ${order}`.length;
  return { status: 200, html: `<p>Your order is ${state}. Parcels shipped: ${shipped}.</p>` };
}

function receive(body: Buffer, headers: IncomingMessage["headers"]): Reply {
  let delivery: Delivery;
  try {
    // The signature covers the bytes as they came, so verify before parsing.
    delivery = webhook.verify(body, headers as Record<string, string>) as Delivery;
  } catch (error) {
    if (error instanceof WebhookVerificationError) return { status: 401 };
    throw error;
  }
  if (delivery.type === "fulfilment.requested") {
    const { key, order, item } = delivery.data;
    // The row is the shipment, and its primary key decides. Checking first would let two repeats both pass.
    const { changes } = sql.run`INSERT INTO shipments VALUES (${key}, ${order}, ${item}) ON CONFLICT (key) DO NOTHING`;
    if (changes > 0) console.log(`Shipping ${item} for order ${order}`);
  }
  return { status: 204 };
}

async function route(request: IncomingMessage): Promise<Reply> {
  const { pathname } = new URL(request.url ?? "/", origin);
  if (request.method === "POST") {
    if (!(Number(request.headers["content-length"]) <= MAX_BODY_BYTES)) return { status: 413 };
    const body = Buffer.concat(await request.toArray());
    if (pathname === "/buy") return buy(new URLSearchParams(body.toString()));
    if (pathname === "/deliveries") return receive(body, request.headers);
  } else if (pathname === "/") {
    return storefront();
  }
  const order = pathname.replace(/^\/orders\//, "");
  return ORDER_ID.test(order) ? showOrder(order) : { status: 404 };
}

createServer(async (request, response) => {
  const { status, html, location } = await route(request).catch((error): Reply => {
    console.error(error);
    return { status: 500, html: "That did not work. It is safe to try again." };
  });
  response.writeHead(status, { "content-type": "text/html; charset=utf-8", ...(location && { location }) }).end(html);
}).listen(port, "127.0.0.1", () => console.log(`The shop is open at ${origin}`));
