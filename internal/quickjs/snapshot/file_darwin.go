package snapshot

import "os"

func anonymousFile() (*os.File, error) {
	file, err := os.CreateTemp("", "plimsoll-base")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

func preferHugePages([]byte) {}
