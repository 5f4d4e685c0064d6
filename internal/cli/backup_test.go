package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

func TestABackupIsOfTheInstalledDaemonUnlessTheEnvironmentNamesAStore(t *testing.T) {
	t.Setenv("PLIMSOLL_STATE_DIR", "")
	t.Setenv("PLIMSOLL_DATABASE_URL", "")
	root := t.TempDir()
	before := Must(backupSettings(root)).StateDir
	file := filepath.Join(root, settings.SetupFile)
	Must(0, os.MkdirAll(filepath.Dir(file), 0o700))
	Must(0, os.WriteFile(file, []byte("PLIMSOLL_STATE_DIR=/installed\n"), 0o600))
	installed := Must(backupSettings(root)).StateDir
	t.Setenv("PLIMSOLL_STATE_DIR", "/own")
	if own := Must(backupSettings(root)).StateDir; before != "" || installed != "/installed" || own != "/own" {
		t.Errorf("got %q, %q and %q", before, installed, own)
	}
}
