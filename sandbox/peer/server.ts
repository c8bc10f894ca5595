// @supabase/stripe-sync-engine behind the least HTTP that it needs, in a process for each core.
// Its calls to Stripe's API are all turned off, so a callback is one signature check and one upsert.

import cluster from 'node:cluster'
import { createServer } from 'node:http'
import { createRequire } from 'node:module'
import { availableParallelism } from 'node:os'
import type * as Engine from '@supabase/stripe-sync-engine'

// Its ES module build cannot find its own migrations.
const engine: typeof Engine = createRequire(import.meta.url)('@supabase/stripe-sync-engine')

const schema = 'stripe'
const databaseUrl = setting('DATABASE_URL')

function setting(name: string): string {
  const value = process.env[name]
  if (!value) throw new Error(`${name} is not set`)
  return value
}

function serve(): void {
  const sync = new engine.StripeSync({
    schema,
    poolConfig: { connectionString: databaseUrl, max: 10 },
    stripeWebhookSecret: setting('WEBHOOK_SECRET'),
    stripeSecretKey: 'sk_test_unused',
    autoExpandLists: false,
    backfillRelatedEntities: false,
    revalidateObjectsViaStripeApi: [],
  })
  const server = createServer((request, answer) => {
    const chunks: Buffer[] = []
    request.on('data', (chunk: Buffer) => chunks.push(chunk))
    request.on('end', () =>
      sync.processWebhook(Buffer.concat(chunks), request.headers['stripe-signature']?.toString()).then(
        () => answer.end(),
        (error: unknown) => {
          answer.statusCode = 500
          answer.end(String(error))
        },
      ),
    )
  })
  server.listen(Number(setting('PORT')), '127.0.0.1')
}

if (cluster.isPrimary) {
  await engine.runMigrations({ databaseUrl, schema })
  for (let started = 0; started < availableParallelism(); started++) cluster.fork()
} else {
  serve()
}
