/**
 * A metric's pairs of positions, by coordinate. They can say what the expected class was, which is gold, so
 * they are counted into the report and never stored with the table.
 */
export class Tally {
  private readonly positions: Int16Array;

  constructor(
    coordinateCount: number,
    private readonly width: number,
  ) {
    this.positions = new Int16Array(coordinateCount * width).fill(-1);
  }

  set(coordinate: number, positions: readonly number[]): void {
    this.positions.set(positions, coordinate * this.width);
  }

  at(coordinate: number): Int16Array {
    return this.positions.subarray(coordinate * this.width, (coordinate + 1) * this.width);
  }
}
