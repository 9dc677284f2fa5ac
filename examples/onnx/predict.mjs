// Predict from Node, with no Python. Each answer is printed as a line of JSON.
//
//     node predict.mjs reviews.onnx "a fine film" "dull"
//     echo '{"area": 72.5, "town": "Elm"}' | node predict.mjs houses.onnx

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { Tokenizer } from "@huggingface/tokenizers";
import * as ort from "onnxruntime-node";
import { needsTokenizer, predict } from "./rows.mjs";

const [path, ...texts] = process.argv.slice(2);

try {
  if (!path) throw new Error("Usage: node predict.mjs MODEL.onnx [TEXT ...], or a row of JSON a line on stdin");
  const session = await ort.InferenceSession.create(path, { intraOpNumThreads: 1 });
  const beside = path.replace(/(\.[^./\\]*)?$/, ".tokenizer.json");
  const tokenizer = needsTokenizer(session) && new Tokenizer(JSON.parse(readFileSync(beside, "utf8")), {});
  const answer = async (rows) => {
    for (const each of await predict(ort, session, rows, tokenizer)) console.log(JSON.stringify(each));
  };
  if (texts.length) await answer(texts);
  else for await (const line of createInterface(process.stdin)) if (line.trim()) await answer([JSON.parse(line)]);
} catch (error) {
  console.error(error.message);
  process.exitCode = 2;
}
