/** hiprtc's calls, served by the host's C++ compiler. */

import { hiprtcResult } from "../../hip/mod.ts";
import { addressOf, bytesOf, cString, readCString } from "../../pointer.ts";
import { type Build, build } from "../compiler.ts";
import { array, demand, type Handlers, Handles, output, type Pointer } from "../table.ts";

interface Program {
  readonly text: string;
  readonly name: string;
  readonly expressions: string[];
  built?: Build;
  /** The strings that `hiprtcGetLoweredName` points into. */
  loweredNames?: Uint8Array[];
}

const INVALID_INPUT = hiprtcResult.HIPRTC_ERROR_INVALID_INPUT;

function given(pointer: Pointer, byteLength = 1): ArrayBufferView {
  demand(pointer && pointer.byteLength >= byteLength, INVALID_INPUT);
  return pointer;
}

function putBytes(pointer: Pointer, bytes: Uint8Array): void {
  bytesOf(given(pointer, bytes.length)).set(bytes);
}

/** Serves hiprtc's calls. */
export function rtcCalls(): Pick<Handlers, `hiprtc${string}` & keyof Handlers> {
  const programs = new Handles<Program>(hiprtcResult.HIPRTC_ERROR_INVALID_PROGRAM);
  const logOf = (handle: bigint) => cString(programs.find(handle).built?.log ?? "");
  const imageOf = (handle: bigint) => programs.find(handle).built?.image ?? new Uint8Array();

  return {
    hiprtcCreateProgram(pointer, source, file, headerCount) {
      demand(pointer, hiprtcResult.HIPRTC_ERROR_INVALID_PROGRAM);
      demand(headerCount === 0, INVALID_INPUT);
      const name = (file && readCString(file)) || "kernel.hip";
      output(pointer)(programs.add({ text: readCString(given(source)), name, expressions: [] }));
    },
    hiprtcDestroyProgram(pointer) {
      const [handle] = array(given(pointer, 8), 1);
      demand(programs.delete(handle), hiprtcResult.HIPRTC_ERROR_INVALID_PROGRAM);
    },
    hiprtcAddNameExpression(handle, expression) {
      const program = programs.find(handle);
      demand(!program.built, hiprtcResult.HIPRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION);
      program.expressions.push(readCString(given(expression)));
    },
    hiprtcCompileProgram(handle, count, pointer) {
      const program = programs.find(handle);
      demand(count >= 0, INVALID_INPUT);
      const options = count ? array(given(pointer, count * 8), count) : [];
      program.built = build(program, Array.from(options, (option) => readCString(option)));
      program.loweredNames = program.built.loweredNames?.map(cString);
      demand(program.built.image, hiprtcResult.HIPRTC_ERROR_COMPILATION);
    },
    hiprtcGetLoweredName(handle, expression, pointer) {
      const { expressions, loweredNames } = programs.find(handle);
      demand(loweredNames, hiprtcResult.HIPRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION);
      const name = loweredNames[expressions.indexOf(readCString(given(expression)))];
      demand(name, hiprtcResult.HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID);
      output(given(pointer, 8))(addressOf(name));
    },
    hiprtcGetProgramLogSize: (handle, size) => output(given(size, 8))(logOf(handle).length),
    hiprtcGetProgramLog: (handle, log) => putBytes(log, logOf(handle)),
    hiprtcGetCodeSize: (handle, size) => output(given(size, 8))(imageOf(handle).length),
    hiprtcGetCode: (handle, code) => putBytes(code, imageOf(handle)),
  };
}
