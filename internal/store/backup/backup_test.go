package backup

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAFailedBackupRemovesOnlyWhatIsItsOwn(t *testing.T) {
	dir := t.TempDir()
	failure := errors.New("the disk failed")
	_, err := Write(t.Context(), func(context.Context, string) error {
		return errors.Join(failure, os.Mkdir(filepath.Join(dir, "gvisor"), 0o700), os.WriteFile(filepath.Join(dir, "notes"), nil, 0o600))
	}, dir, nil)
	left, _ := os.ReadDir(dir)
	if !errors.Is(err, failure) || len(left) != 1 || left[0].Name() != "notes" {
		t.Errorf("got %v, and left %v", err, left)
	}
}
