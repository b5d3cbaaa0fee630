/** Shapes within a buffer, the bytes that they cover, and the ways to make a call. */

/** `rows` is the height of a whole slice. All fit 1,024 bytes, and are aligned for any element. */
export const BOXES = [
  { offset: 4, width: 100 },
  { offset: 4, width: 12, height: 1, pitch: 32 },
  { offset: 4, width: 12, height: 5, pitch: 12 },
  { offset: 8, width: 20, height: 5, pitch: 36 },
  { offset: 0, width: 64, height: 3, pitch: 80 },
  { offset: 4, width: 12, height: 3, pitch: 20, depth: 3, rows: 3 },
  { offset: 4, width: 12, height: 2, pitch: 20, depth: 3, rows: 4 },
  { offset: 4, width: 12, height: 2, pitch: 12, depth: 3, rows: 4 },
  { offset: 4, width: 12, height: 1, pitch: 20, depth: 3, rows: 1 },
  { offset: 4, width: 12, height: 1, pitch: 20, depth: 3, rows: 2 },
];

/** The view of a box. */
export function boxIn(buffer, { offset, width, height, pitch, depth, rows = height }) {
  if (!height) return buffer.subarray(offset, offset + width);
  return buffer.subarray(offset)
    .pitched({ pitchBytes: pitch, widthBytes: width, height: rows, depth })
    .region({ height });
}

/** The offsets of a box's bytes, in order. */
export function offsetsOf({ offset, width, height = 1, pitch = 0, depth = 1, rows = height }) {
  return Array.from({ length: width * height * depth }, (_, i) => {
    const row = Math.floor(i / width);
    return offset + (Math.floor(row / height) * rows + row % height) * pitch + i % width;
  });
}

function launch(graph, stream) {
  using exec = graph.instantiate();
  exec.launch(stream);
  stream.synchronize();
}

/** Each does some work, given as `call(options)` and as `node(graph)`, and waits as a user must. */
export const STYLES = {
  direct(_gpu, _stream, { call }) {
    call({});
  },
  queued(_gpu, stream, { call }) {
    call({ stream });
    stream.synchronize();
  },
  captured(_gpu, stream, { call }) {
    using graph = stream.capture(() => call({ stream }));
    launch(graph, stream);
  },
  node(gpu, stream, { node }) {
    using graph = gpu.graph();
    node(graph);
    launch(graph, stream);
  },
};
