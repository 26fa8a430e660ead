// OpenClaw: what `openclaw agent exec` runs, called in one process, with new state for each case and no tools.

import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import readline from "node:readline";
import { pathToFileURL } from "node:url";

const send = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr);
const base = fs.mkdtempSync(path.join(os.tmpdir(), "worker-"));
const folder = path.join(base, "case");
for (const name of ["NO_AUTO_UPDATE", "OFFLINE", "DISABLE_BONJOUR"]) process.env[`OPENCLAW_${name}`] = "1";
process.env.OPENCLAW_HOME = base;

// The command's file has a hash in its name.
const dist = path.join(process.argv[2], "node_modules", "openclaw", "dist");
const file = fs.readdirSync(dist).find((name) => /^agent-exec-[\w-]{8}\.mjs$/.test(name));
const { agentExecCommand } = await import(pathToFileURL(path.join(dist, file)));

const WHOLE_FILES = { bootstrapMaxChars: 1e7, bootstrapTotalMaxChars: 1e7 }; // or it cuts long instructions

function configuration({ base_url, api_key, model }) {
  const models = [{ id: model, name: model, contextWindow: 1_000_000, compat: { supportsUsageInStreaming: true } }];
  const proxy = { baseUrl: base_url, apiKey: api_key, api: "openai-completions", timeoutSeconds: 3600, models };
  return {
    models: { providers: { proxy }, catalogRefresh: { enabled: false } },
    agents: { defaults: { model: { primary: `proxy/${model}` }, skills: [], ...WHOLE_FILES } },
    tools: { deny: ["*"] },
    plugins: { enabled: false },
    update: { checkOnStart: false },
    telemetry: { enabled: false },
  };
}

async function answer(request) {
  const cwd = path.join(folder, "workspace");
  const config = path.join(folder, "config.json");
  fs.mkdirSync(cwd, { recursive: true });
  fs.writeFileSync(config, JSON.stringify(configuration(request)));
  // It takes one message. What comes before the question goes in its file of standing instructions.
  const message = request.messages.at(-1).content;
  const standing = request.messages
    .slice(0, -1)
    .map((turn) => (turn.role === "system" ? turn.content : `[${turn.role}]\n${turn.content}`));
  if (standing.length) fs.writeFileSync(path.join(cwd, "AGENTS.md"), standing.join("\n\n"));
  const runtime = { log() {}, error: console.error, exit: process.exit };
  const { envelope } = await agentExecCommand(message, { config, cwd, timeout: "0" }, runtime);
  return envelope.ok ? { content: envelope.final } : { error: envelope.error?.message ?? envelope.status };
}

for await (const line of readline.createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  const reply = await answer(request).catch((error) => ({ error: String(error) }));
  fs.rmSync(folder, { recursive: true, force: true });
  send(`${JSON.stringify({ id: request.id, ...reply })}\n`);
}
process.exit(0);
