package envfile

import (
	"fmt"
	"io"
	"os"
)

// maxSize has room for the 1 MiB of values that Kubernetes stores, in UTF-16 and with comments.
const maxSize = 4 << 20

// Read parses the env file at path.
func Read(path string) (File, error) {
	content, err := readStart(path)
	if err != nil {
		return File{}, fmt.Errorf("reading env file: %w", err)
	} else if len(content) > maxSize {
		return File{}, fmt.Errorf("env file %s is over the limit of %d MiB: check the path, or split the file", path, maxSize>>20)
	}
	file, err := Parse(content)
	if err != nil {
		return File{}, fmt.Errorf("env file %s: %w", path, err)
	}
	for i, warning := range file.Warnings {
		file.Warnings[i] = fmt.Sprintf("env file %s: %s", path, warning)
	}
	return file, nil
}

// readStart stops just past the limit, since a device or a pipe may never end.
func readStart(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxSize+1))
}
