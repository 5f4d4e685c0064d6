package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/backup"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/sqlstore"
	"github.com/plimsoll-sandbox/plimsoll/providers/gvisor"
)

func backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FOLDER",
		Short: "Copy the daemon's sessions into a new state folder, while it runs",
		Long: `Copy the daemon's sessions into a new state folder, while it runs.

Run it on the daemon's machine, as its user and with its settings: it reads the store in
PLIMSOLL_STATE_DIR or at PLIMSOLL_DATABASE_URL, and the programs in PLIMSOLL_CACHE_DIR.
With neither of the first two set, it takes the settings of plimsoll setup, if there are any.
To restore, start a daemon with FOLDER as its PLIMSOLL_STATE_DIR.`,
		Example: "  plimsoll backup /mnt/backups/plimsoll-$(date +%F)",
		Args:    cobra.ExactArgs(1),
		RunE:    runBackup,
	}
}

func runBackup(cmd *cobra.Command, args []string) error {
	dir := args[0]
	if dir == "" {
		return errors.New("give the folder to make the backup in")
	}
	s, err := backupSettings("/")
	if err != nil {
		return err
	}
	from, name, closeSource, err := backupSource(s)
	if err != nil {
		return err
	}
	defer closeSource()
	ctx, stop := untilSignal(cmd)
	defer stop()

	notify("copying the store in " + name)
	var missing []string
	copied, err := backup.Write(ctx, from, dir, func(copied sqlstore.Copied) (err error) {
		if len(copied.Templates) > 0 {
			notify("copying the programs that sleeping sessions need")
			missing, err = gvisor.BackUp(s.CacheDir, copied.Templates, dir)
		}
		return errors.Join(err, ctx.Err())
	})
	if err != nil {
		return err
	}
	fmt.Printf("sessions backed up: %d\n", copied.Sessions)
	if copied.Encrypted {
		notify("the backup is encrypted, and does not have the key: keep a copy of the key file elsewhere")
	}
	if len(missing) > 0 {
		return fmt.Errorf("some sessions will wake from the backup with only their files, because it lacks %s: is PLIMSOLL_CACHE_DIR the daemon's?", strings.Join(missing, " and "))
	}
	return nil
}

// backupSettings returns those of the environment if that names a store, and otherwise those of the daemon that
// `plimsoll setup` has installed under root, if there is one.
func backupSettings(root string) (*settings.Settings, error) {
	own, err := settings.FromEnv()
	if err != nil || own.StateDir != "" || own.DatabaseURL != "" {
		return own, err
	}
	installed, err := settings.FromInstallation(root)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return own, nil
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%w: use sudo to back up the installed daemon, or set PLIMSOLL_STATE_DIR for another", err)
	}
	return installed, err
}

// backupSource returns the store that a daemon with these settings has, and what to call it.
func backupSource(s *settings.Settings) (_ backup.Source, name string, closeSource func(), _ error) {
	if s.DisableStore || s.DisableSessions {
		return nil, "", nil, errors.New("there is no store to back up, since PLIMSOLL_STORE or PLIMSOLL_SESSIONS is off")
	}
	if s.DatabaseURL == "" {
		dir, err := s.StateFolder()
		return backup.Folder(dir), dir, func() {}, err
	}
	config, err := pgx.ParseConfig(s.DatabaseURL)
	if err != nil {
		// The parser's own error can quote the password.
		return nil, "", nil, errors.New("PLIMSOLL_DATABASE_URL is not a connection string")
	}
	db := stdlib.OpenDB(*config)
	return backup.Database(db), "PostgreSQL", func() { _ = db.Close() }, nil
}
