/** Out-parameters are reused, since a new typed array costs more than most calls. */

export const OUT64: BigUint64Array = new BigUint64Array(2);
export const OUT32: Int32Array = new Int32Array(1);
