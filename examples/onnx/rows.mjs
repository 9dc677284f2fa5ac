// Rows in, answers out, for any graph from `thalweg export --standalone`. `ort` is either ONNX Runtime package.

/** Whether the graph holds a sentence encoder, and so needs the tokeniser that was written beside it. */
export function needsTokenizer(session) {
  return session.inputMetadata.some(isTokens);
}

/** A row is an object with a cell for each input, or a bare string for a model of one text. */
export async function predict(ort, session, rows, tokenizer) {
  const { classes, ...outputs } = await session.run(feeds(ort, session, rows, tokenizer));
  const labels = Array.from(classes?.data ?? [], classes?.type === "bool" ? Boolean : plain);
  return rows.map((_, row) => {
    const answer = {};
    for (const [name, { data, dims, type }] of Object.entries(outputs)) {
      const width = dims[1] ?? 1;
      const cells = Array.from(data.slice(row * width, (row + 1) * width), type === "bool" ? Boolean : plain);
      if (name === "decision") answer[name] = labels[cells[0]] ?? null;
      else if (dims.length === 1) answer[name] = cells[0];
      else if (!classes) answer[name] = cells;
      else if (type === "bool") answer[name] = labels.filter((_, place) => cells[place]);
      else answer[name] = Object.fromEntries(labels.map((label, place) => [label, cells[place]]));
    }
    return answer;
  });
}

function feeds(ort, session, rows, tokenizer) {
  const inputs = session.inputMetadata;
  const oneText = inputs.filter(({ type }) => type !== "int64").length === 1 && inputs[0].type === "uint8";
  const tensors = {};
  inputs.forEach(({ name, type, shape }, place) => {
    if (type === "int64") return; // a text's offsets and tokens, which are made with its bytes
    const cells = rows.map((row) => (oneText && typeof row === "string" ? row : cellOf(row, name)));
    if (type === "uint8") {
      const { bytes, offsets } = utf8(cells);
      tensors[name] = new ort.Tensor(type, bytes);
      tensors[inputs[place + 1].name] = new ort.Tensor("int64", offsets);
      if (isTokens(inputs[place + 2])) {
        const ids = cells.map((text) => (text?.trim() ? tokenizer.encode(text).ids : []));
        tensors[inputs[place + 2].name] = new ort.Tensor("int64", BigInt64Array.from(ids.flat(), BigInt));
        tensors[inputs[place + 3].name] = new ort.Tensor("int64", offsetsOf(ids));
      }
    } else if (type === "string") {
      tensors[name] = new ort.Tensor(type, cells.map((cell) => String(cell ?? "").trim()));
    } else {
      const numbers = Float64Array.from(cells.flat(), (cell) => numberOf(cell, name));
      tensors[name] = new ort.Tensor(type, numbers, [rows.length, ...shape.slice(1)]);
    }
  });
  return tensors;
}

/** The texts' bytes end to end. Offsets count bytes, which a string's length does not. */
function utf8(texts) {
  const encoder = new TextEncoder();
  const parts = texts.map((text) => encoder.encode(text ?? ""));
  const offsets = offsetsOf(parts);
  const bytes = new Uint8Array(Number(offsets.at(-1)));
  parts.forEach((part, row) => bytes.set(part, Number(offsets[row])));
  return { bytes, offsets };
}

function offsetsOf(parts) {
  const offsets = new BigInt64Array(parts.length + 1);
  parts.forEach((part, row) => (offsets[row + 1] = offsets[row] + BigInt(part.length)));
  return offsets;
}

function isTokens(input) {
  return input?.type === "int64" && input.name.endsWith("_tokens");
}

function cellOf(row, name) {
  if (row?.[name] === undefined) throw new Error(`A row has no "${name}". Give null for a missing cell.`);
  return row[name];
}

function numberOf(cell, name) {
  if (cell === null) return NaN;
  if (cell instanceof Date) return cell.getTime() / 1000;
  if (typeof cell === "string") throw new Error(`"${name}" takes a number, or a date as seconds since 1970.`);
  return Number(cell);
}

function plain(cell) {
  return typeof cell === "bigint" ? Number(cell) : cell;
}
