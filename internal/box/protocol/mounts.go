package protocol

// MaxSharedMemory is the size of /dev/shm, unless the disk limit is lower.
const MaxSharedMemory = 64 << 20

// A Mount is a folder in a box that guest code may write to. Each is kept in memory.
type Mount struct {
	Dir string
	// Bytes is the most that it may hold.
	Bytes int64
}

// Mounts returns every writable folder of a box with that disk limit.
func Mounts(diskBytes int64) []Mount {
	return []Mount{
		{Dir: "/work", Bytes: diskBytes},
		{Dir: "/tmp", Bytes: diskBytes},
		{Dir: "/dev/shm", Bytes: min(diskBytes, MaxSharedMemory)},
	}
}

// IsSized reports whether a file system's capacity keeps it within the disk limit.
// A capacity of zero means that it has no limit.
func IsSized(capacity, diskBytes int64) bool {
	// A kernel rounds a size up to whole pages.
	const largestPage = 64 << 10
	return capacity > 0 && capacity < diskBytes+largestPage
}
