package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/client"
	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

type filesFlags struct {
	url, key, id string
	json, force  bool
}

func filesCommand() *cobra.Command {
	var f filesFlags
	cmd := &cobra.Command{
		Use:   "files",
		Short: "List, upload, download and remove the files of a session on a daemon",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.PersistentFlags().StringVar(&f.url, "url", "", daemonURLHelp)
	cmd.PersistentFlags().StringVar(&f.key, "session", "", "the session's `key`")
	cmd.PersistentFlags().StringVar(&f.id, "id", "", "name the session by its `ID`, in place of its key")

	list := &cobra.Command{Use: "list", Short: "List the files", Args: cobra.NoArgs, RunE: f.inSession(f.list)}
	list.Flags().BoolVar(&f.json, "json", false, "print the API's JSON")
	put := &cobra.Command{
		Use:   "put FILE [PATH]",
		Short: "Upload a file, to its own name or to PATH",
		Long: "Upload a file, to its own name or to PATH. A PATH that ends with a slash is a folder.\n" +
			"It opens the session if there is none with the key. If it is cut off, run it again, and it goes on where it stopped.",
		Args: cobra.RangeArgs(1, 2),
		RunE: f.put,
	}
	get := &cobra.Command{
		Use:   "get PATH [FILE]",
		Short: "Download a file, to its own name, to FILE, or with - to standard output",
		Args:  cobra.RangeArgs(1, 2),
		RunE:  f.inSession(f.get),
	}
	get.Flags().BoolVarP(&f.force, "force", "f", false, "replace a local file that exists")
	remove := &cobra.Command{Use: "rm PATH...", Short: "Remove files", Args: cobra.MinimumNArgs(1), RunE: f.inSession(removeFiles)}
	cmd.AddCommand(list, put, get, remove)
	return cmd
}

// session returns the session that the flags name. With create, it opens one if there is none with the key.
func (f *filesFlags) session(ctx context.Context, create bool) (*client.Session, error) {
	if (f.key == "") == (f.id == "") {
		return nil, errors.New("give the session's key with --session, or its ID with --id")
	}
	c, err := daemonClient(f.url)
	if err != nil {
		return nil, err
	}
	id := f.id
	if id == "" && create {
		return c.OpenSession(ctx, client.SessionOptions{Key: f.key})
	}
	if id == "" {
		id, err = sessionID(ctx, c, f.key)
	}
	if err != nil {
		return nil, err
	}
	return c.Session(ctx, id)
}

// inSession returns a command's function, for one that needs a session which exists.
func (f *filesFlags) inSession(run func(context.Context, *client.Session, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		ctx, stop := untilSignal(cmd)
		defer stop()
		session, err := f.session(ctx, false)
		if err != nil {
			return err
		}
		return run(ctx, session, args)
	}
}

func (f *filesFlags) list(ctx context.Context, session *client.Session, _ []string) error {
	files, err := session.ListFiles(ctx)
	if err != nil {
		return err
	}
	if f.json {
		return printJSON(apiJSON{&pb.ListFilesResponse{Files: protoconv.Map(files, protoconv.EncodeFileInfo)}})
	}
	rows := []string{"BYTES\tPATH"}
	for _, file := range files {
		rows = append(rows, fmt.Sprintf("%d\t%s", file.Size, tableField(file.Path)))
	}
	return printTable(rows)
}

func (f *filesFlags) put(cmd *cobra.Command, args []string) error {
	ctx, stop := untilSignal(cmd)
	defer stop()
	// The file is looked at first, so that a mistyped name opens no session, and a FIFO is not waited on.
	info, err := os.Stat(args[0])
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: put one file at a time, and save a stream to a file first", args[0])
	}
	file, err := os.Open(args[0])
	if err != nil {
		return err
	}
	defer file.Close()
	to := filepath.Base(args[0])
	if len(args) == 2 && strings.HasSuffix(args[1], "/") {
		to = args[1] + to
	} else if len(args) == 2 {
		to = args[1]
	}
	session, err := f.session(ctx, true)
	if err != nil {
		return err
	}
	bar := &progressBar{name: to}
	defer bar.end()
	return failureOf(session.Upload(ctx, to, file, info.Size(), bar.options()))
}

func (f *filesFlags) get(ctx context.Context, session *client.Session, args []string) error {
	bar := &progressBar{name: args[0]}
	defer bar.end()
	download := func(w io.Writer) error {
		_, err := session.Download(ctx, args[0], w, bar.options())
		return err
	}
	to := path.Base(args[0])
	if len(args) == 2 {
		if args[1] == "-" {
			return download(os.Stdout)
		}
		to = intoFolder(args[1], to)
	}
	info, err := os.Stat(to)
	switch {
	case err != nil:
	case !info.Mode().IsRegular(): // A device or a pipe must be written to, and not replaced.
		return writeInto(to, download)
	case !f.force:
		return fmt.Errorf("%s exists: give --force to replace it", to)
	}
	return writeWhole(to, download)
}

// intoFolder returns target, or the path of name within it if it is a folder.
func intoFolder(target, name string) string {
	if info, err := os.Stat(target); strings.HasSuffix(target, "/") || (err == nil && info.IsDir()) {
		return filepath.Join(target, name)
	}
	return target
}

func writeInto(name string, write func(io.Writer) error) error {
	file, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

// writeWhole gives a file its name only once write has succeeded.
func writeWhole(name string, write func(io.Writer) error) error {
	partial := filepath.Join(filepath.Dir(name), ".plimsoll-"+rand.Text())
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fmt.Errorf("%s cannot be written: %w", name, errors.Unwrap(err))
	}
	defer os.Remove(partial)
	if err := errors.Join(write(file), file.Close()); err != nil {
		return err
	}
	return os.Rename(partial, name)
}

func removeFiles(ctx context.Context, session *client.Session, paths []string) error {
	return failureOf(session.RemoveFiles(ctx, paths...))
}

// failureOf returns an error unless a write of files succeeded.
func failureOf(res sandbox.Result, err error) error {
	if err == nil && res.Error != nil {
		return fmt.Errorf("the call's outcome was %s: %s", res.Outcome, res.Error.Message)
	}
	return err
}
