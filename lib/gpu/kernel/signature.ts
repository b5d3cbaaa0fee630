/**
 * Learning a kernel's parameter types from the compiler. For each kernel, the source gains a
 * constant that spells out their kinds, which is then found in the code object. A name expression
 * could carry the same, but not through the hiprtc of HIP 5.
 */

import { checksum } from "../../../ffi/checksum.ts";
import { parameterSize, type ParameterType } from "./arguments.ts";

const KINDS = {
  b: ["bool"],
  f: ["float", "double"],
  i: ["signed char", "short", "int", "long", "long long"],
  u: ["char", "short", "int", "long", "long long"].map((type) => `unsigned ${type}`),
};

// The names are reserved ones, which no macro of the user's may redefine.
const TEMPLATES = `
template <char __c> struct __hip_kind_is { static const char __kind = __c; };
template <class __T, bool = __is_enum(__T)> struct __hip_kind : __hip_kind_is<'s'> {};
template <class __T> struct __hip_kind<__T, true> : __hip_kind<__underlying_type(__T)> {};
template <class __T> struct __hip_kind<__T*, false> : __hip_kind_is<'p'> {};
template <> struct __hip_kind<char> : __hip_kind_is<((char)-1 < 0 ? 'i' : 'u')> {};
${
  Object.entries(KINDS).flatMap(([kind, types]) =>
    types.map((type) => `template <> struct __hip_kind<${type}> : __hip_kind_is<'${kind}'> {};`)
  ).join("\n")
}
template <class... __P> struct __hip_kinds {
  static const int __count = sizeof...(__P);
  char __label[16], __kinds[__count + 1] = {__hip_kind<__P>::__kind..., 0};
};
template <class... __P> __host__ __device__ __hip_kinds<__P...> __hip_kinds_of(void (*)(__P...));
`;

/** Fifteen characters, and a NUL, that come before a kernel's kinds. */
function labelOf(name: string): string {
  return `kinds: ${checksum(name).toString(16).padStart(8, "0")}`;
}

/** What to append to source so that its code object describes these kernels. */
export function describing(names: readonly string[]): string {
  const constants = names.map((name, i) =>
    `__device__ decltype(__hip_kinds_of(${name})) __hip_kinds_${i} = {"${labelOf(name)}"};\n`
  );
  return names.length === 0 ? "" : `\n${TEMPLATES}${constants.join("")}`;
}

/** The kinds that each code object holds, by label. */
const described = new WeakMap<Uint8Array, Map<string, string>>();

/** A kernel's signature, if the code object describes it. `sizes` are those of its parameters. */
export function signatureIn(
  image: Uint8Array,
  name: string,
  sizes: readonly number[],
): ParameterType[] | undefined {
  if (!described.has(image)) {
    const found = new TextDecoder().decode(image).matchAll(/(kinds: \w{8})\0([a-z]*)(?=\0)/g);
    described.set(image, new Map(found.map(([, label, kinds]) => [label, kinds])));
  }
  const kinds = described.get(image)!.get(labelOf(name));
  if (kinds?.length !== sizes.length) return undefined;
  return sizes.map((bytes, i) => {
    const named = ({ s: { bytes }, p: "ptr", b: "bool" } as const)[kinds[i] as "s" | "p" | "b"];
    return named ?? `${kinds[i]}${8 * bytes}`;
  });
}

const COMMENTS_AND_DIRECTIVES = /\/\/.*|\/\*[^]*?\*\/|^[ \t]*#(?:\\\r?\n|.)*/gm;
const FUNCTION_NAME = /__global__[^]*?\b(?!__launch_bounds__|__attribute__|amdgpu_)(\w+)\s*\(/;

/**
 * The kernels that source seems to define, other than templates, and whether each is `extern "C"`.
 * It is a guess, to spare a second compilation: macros and namespaces can defeat it.
 */
export function apparentKernels(source: string): Map<string, boolean> {
  const heads = source.replace(COMMENTS_AND_DIRECTIVES, " ").split(/[{};]/)
    .filter((head) => head.includes("__global__") && !/\btemplate\b/.test(head));
  return new Map(heads.flatMap((head) => {
    const name = FUNCTION_NAME.exec(head)?.[1];
    return name ? [[name, head.includes('"C"')]] : [];
  }));
}

/** Throws if a declared signature disagrees with a kernel's sizes, or would misread its values. */
export function requireAgreement(
  name: string,
  declared: readonly ParameterType[],
  sizes: readonly number[],
  actual: readonly ParameterType[] | undefined,
): void {
  const declaredSizes = declared.map(parameterSize).join(", ");
  if (declaredSizes !== sizes.join(", ")) {
    throw new TypeError(
      `The signature disagrees with ${name}: it declares ${declared.length} parameters of ` +
        `[${declaredSizes}] bytes, and the kernel has ${sizes.length} of [${sizes.join(", ")}]`,
    );
  }
  actual?.forEach((type, i) => {
    // Raw bytes may stand for anything, and only its author knows what a struct holds.
    if (typeof type === "object" || typeof declared[i] === "object") return;
    if (type.startsWith("f") === declared[i].startsWith("f")) return;
    throw new TypeError(
      `The signature disagrees with ${name}: it declares parameter ${i + 1} as ${declared[i]}, ` +
        `and the kernel takes ${type}. Correct it, or leave the signature out`,
    );
  });
}
