package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
)

const consoleHelp = `Print a link to a session in the daemon's console, which PLIMSOLL_CONSOLE=on turns on.

The link holds a token for that session alone, never your own. Whoever has it can run
cells there, with the session's grants, and read its files and calls, until it expires.`

type consoleLink struct {
	target
	lifetime time.Duration
}

func consoleCommand() *cobra.Command {
	var l consoleLink
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Print a link to a session in the daemon's console",
		Long:  consoleHelp,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return l.print(cmd.Context()) },
	}
	l.addFlags(cmd)
	cmd.Flag("url").Usage = "the daemon to call, with the token in PLIMSOLL_TOKEN (default: PLIMSOLL_URL, or else " + client.DefaultURL + ")"
	cmd.Flag("session").Usage += " (default: a new one)"
	cmd.Flags().DurationVar(&l.lifetime, "lifetime", time.Hour, "how long the link works, up to 8h")
	return cmd
}

func (l *consoleLink) print(ctx context.Context) error {
	if l.lifetime <= 0 {
		return errors.New("--lifetime must be more than zero")
	}
	s, err := settings.FromEnv()
	if err != nil {
		return err
	}
	daemon := cmp.Or(l.url, s.URL, client.DefaultURL)
	c, err := newClient(s, daemon)
	if err != nil {
		return err
	}
	defer c.Close()
	// Even a new session gets a key, so that there is a way back once the link has expired.
	key := cmp.Or(l.session, "console-"+strings.ToLower(rand.Text()[:10]))
	session, err := c.OpenSession(ctx, l.sessionOptions(key))
	if err != nil {
		return err
	}
	token, expires, err := session.MintToken(ctx, l.lifetime)
	if err != nil {
		if l.session == "" {
			_ = session.Close(ctx) // No one was told this new session's key. If closing fails, it expires.
		}
		return err
	}
	// The key is there so that the page can say how to get another link.
	fragment := url.Values{
		"session": {session.ID()},
		"key":     {key},
		"expires": {strconv.FormatInt(expires.UnixMilli(), 10)},
	}
	notify(printable(fmt.Sprintf("this link works until %s; for another, use --session %q", expires.Format(time.TimeOnly), key)))
	// The path is spelled out, because importing package console would embed its files in this program.
	// The token goes in the URL's fragment, which a browser never sends to a server. It comes last, so that a
	// link which was cut off is refused, and never works with a wrong key or expiry.
	_, err = fmt.Printf("%s/console/#%s&token=%s\n", strings.TrimRight(daemon, "/"), fragment.Encode(), url.QueryEscape(token))
	return err
}
