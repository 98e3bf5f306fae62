// The rows that are selected in Browse, on any of its pages.

export class Selection {
  // If all rows of the filter are selected, `keys` are the exceptions.
  constructor(isAll = false, keys = []) {
    [this.isAll, this.keys] = [isAll, new Set(keys)];
  }

  static from(params) {
    return new Selection(params.has("all"), params.get("rows")?.split("_") ?? []);
  }

  get params() {
    return { all: this.isAll ? "1" : "", rows: [...this.keys].join("_") };
  }

  count(matching) {
    return this.isAll ? Math.max(matching - this.keys.size, 0) : this.keys.size;
  }

  has(key) {
    return this.keys.has(key) !== this.isAll;
  }

  set(key, isSelected) {
    if (isSelected !== this.isAll) this.keys.add(key);
    else this.keys.delete(key);
  }
}
