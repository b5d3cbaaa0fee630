/** Turns the options that hiprtc takes into NVRTC's. */

/** The options of hiprtc, clang and nvcc that name a target, with the value after `=` or a space. */
const TARGET_OPTION =
  /^--?(offload-arch|gpu-architecture|cuda-gpu-arch|amdgpu-target|arch|mcpu|march)(?:[= ](.*))?$/s;

/** Clang's options that NVRTC would refuse, and what it has in their place. */
const EQUIVALENTS: readonly (readonly [RegExp, readonly string[]])[] = [
  [/^-O[0-3sz]?$/, []], // NVRTC always optimises.
  [/^-W(all|extra|no-.*)$/, []],
  [/^-ffast-math$/, ["--use_fast_math"]],
  [/^-ffp-contract=off$/, ["--fmad=false"]],
  [/^-g$/, ["--generate-line-info"]],
];

/**
 * All the options for one compilation. A real target, unlike a `compute_` one, gives machine code,
 * so loading it compiles nothing. `known` lists the compiler's targets, and is seldom asked.
 */
export function nvrtcOptions(
  capability: number,
  options: readonly string[],
  known: () => number[],
): string[] {
  const targets = new Set<string>();
  const others: string[] = [];
  for (let index = 0; index < options.length; index++) {
    const option = options[index];
    const match = TARGET_OPTION.exec(option);
    if (match) {
      targets.add(checkTarget(match[1], match[2] ?? options[++index] ?? "", capability, known));
    } else others.push(...EQUIVALENTS.find(([pattern]) => pattern.test(option))?.[1] ?? [option]);
  }
  if (targets.size > 1) {
    throw new RangeError(`NVRTC compiles for one target, but got ${[...targets].join(" and ")}`);
  }
  const [target = `sm_${capability}`] = targets;
  return [`--gpu-architecture=${target}`, ...others];
}

function checkTarget(
  flag: string,
  target: string,
  capability: number,
  known: () => number[],
): string {
  if (flag !== "arch" && flag !== "gpu-architecture") {
    throw new RangeError(
      `NVRTC does not know the target "${target}" of --${flag}. ` +
        `Leave it out, or use --gpu-architecture=sm_${capability}`,
    );
  }
  const number = Number(/^(?:sm|compute)_([1-9]\d+)[af]?$/.exec(target)?.[1]);
  if (number === capability || (number && known().includes(number))) return target;
  throw new RangeError(
    `NVRTC does not know the target "${target}". The device is sm_${capability}`,
  );
}

/** Why these options would end the process, if they would. The assembler exits once it has printed. */
export function fatalOptions(options: readonly string[]): string | undefined {
  const asked = /ptxas.*[\s=,](--(?:help|version|list)[\w-]*|-[hV])(?![^\s,])/s.exec(
    options.join(" "),
  );
  return asked ? `ptxas exits after ${asked[1]}` : undefined;
}
