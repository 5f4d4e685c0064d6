// The Stats and Dirent classes of node:fs. The file system has only regular files and folders.

class Kind {
  #directory;

  /** @param {boolean} directory */
  constructor(directory) {
    this.#directory = directory;
  }

  isFile() {
    return !this.#directory;
  }

  isDirectory() {
    return this.#directory;
  }
}

for (const kind of ["SymbolicLink", "BlockDevice", "CharacterDevice", "FIFO", "Socket"]) {
  Object.defineProperty(Kind.prototype, `is${kind}`, { value: () => false });
}

class Stats extends Kind {
  /** @param {{directory: boolean, size: number, modified: number}} entry */
  constructor({ directory, size, modified }) {
    super(directory);
    this.mode = directory ? 0o40755 : 0o100644;
    this.size = size;
    // Only the time of the last write is kept.
    for (const time of ["atime", "mtime", "ctime", "birthtime"]) {
      Object.assign(this, { [`${time}Ms`]: modified, [time]: new Date(modified) });
    }
  }
}

class Dirent extends Kind {
  /**
   * @param {string} name
   * @param {string} parentPath
   * @param {boolean} directory
   */
  constructor(name, parentPath, directory) {
    super(directory);
    this.name = name;
    this.parentPath = parentPath;
  }
}

module.exports = { Stats, Dirent };
