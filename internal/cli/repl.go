package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/peterh/liner"
	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const replHelp = `A cell runs when its brackets and quotes are closed; a Python block ends with an empty line.
Ctrl-C interrupts a cell and keeps the variables, or drops what you have typed. Ctrl-D leaves.

  .editor          type or paste a cell, and end it with .end
  .language NAME   switch to javascript, typescript or python
  .help, .exit`

type repl struct {
	target
	languageName, displays string

	language    sandbox.Language
	credentials sandbox.Credentials
	input       *lineReader
	out         *printer
}

func replCommand() *cobra.Command {
	var r repl
	cmd := &cobra.Command{
		Use:   "repl",
		Short: "Run cells in one session, as you type them",
		Long:  "Run cells in one session, as you type them.\n\n" + replHelp,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return r.run(cmd.Context()) },
	}
	r.addFlags(cmd)
	r.endUser.addCredentialFlag(cmd)
	cmd.Flags().StringVarP(&r.languageName, "language", "l", "javascript", "javascript, typescript or python")
	cmd.Flags().StringVar(&r.displays, "displays", "", "save figures and other rich output in this `folder`")
	return cmd
}

func (r *repl) run(ctx context.Context) (err error) {
	r.language, err = sandbox.ParseLanguage(r.languageName)
	if err != nil {
		return err
	}
	r.credentials, err = r.endUser.readCredentials()
	if err != nil {
		return err
	}
	runner, closeRunner, err := r.open(ctx, sharedSession)
	if err != nil {
		return err
	}
	defer closeRunner()
	r.input = newLineReader()
	defer r.input.close()
	r.out = newPrinter()
	if r.input.interactive() {
		notify("type .help for help")
	}
	for {
		code, err := r.readCell()
		if strings.TrimSpace(code) != "" {
			r.runCell(ctx, runner, code)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil && !errors.Is(err, liner.ErrPromptAborted) {
			return err
		}
	}
}

// readCell reads lines until they make a whole cell. A dot command is carried out, and gives no code. If the
// input ends in the middle of a cell, readCell returns that much together with the error.
func (r *repl) readCell() (string, error) {
	line, err := r.input.read(r.language.String() + "> ")
	if err != nil {
		return "", err
	}
	editor := false
	command, argument, _ := strings.Cut(strings.TrimSpace(line), " ")
	switch command {
	case ".exit":
		return "", io.EOF
	case ".help":
		fmt.Println(replHelp)
		return "", nil
	case ".language":
		if language, err := sandbox.ParseLanguage(argument); err != nil {
			notify(printable(err.Error()))
		} else {
			r.language = language
		}
		return "", nil
	case ".editor":
		editor = true
		line = ""
	}
	code := line
	for editor || unfinished(code, r.language) {
		line, err = r.input.read("... ")
		if errors.Is(err, liner.ErrPromptAborted) {
			return "", err
		}
		if err != nil || strings.TrimSpace(line) == ".end" {
			break
		}
		code = strings.TrimPrefix(code+"\n"+line, "\n")
	}
	return code, err
}

// runCell runs a cell and prints what came of it. Ctrl-C interrupts the cell, and not the REPL.
func (r *repl) runCell(ctx context.Context, runner sandbox.Runner, code string) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	r.out = newPrinter()
	res, err := runner.Run(ctx, sandbox.Request{
		Language:         r.language,
		Code:             code,
		MinimumIsolation: r.floor.Isolation,
		Grants:           r.grants,
		Credentials:      r.credentials,
		OnOutput:         r.out.chunk,
	})
	if err == nil {
		r.out.result(&res)
		err = r.out.displays(&res, r.displays)
		r.out.receipt(&res)
	}
	if err != nil {
		notify(printable(err.Error()))
	}
}
