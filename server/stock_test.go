package server_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

func TestStockClientsWorkAsTheDocsShow(t *testing.T) {
	url := Serve(t, server.Config{}).URL
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(Must(os.ReadFile("../docs/api.md"))), 3)
	for i, program := range []string{"curl", "grpcurl", "go"} {
		t.Run(program, func(t *testing.T) {
			if _, err := exec.LookPath(program); err != nil {
				Skip(t, program+" is not installed")
			}
			script := strings.ReplaceAll(blocks[i][1], "127.0.0.1:8750", strings.TrimPrefix(url, "http://"))
			cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
			cmd.Dir, cmd.Env = "..", append(os.Environ(), "PLIMSOLL_TOKEN=token-ann", "PLIMSOLL_URL="+url, "no_proxy=127.0.0.1")
			output, err := cmd.CombinedOutput()
			if err != nil || !strings.HasPrefix(script, program+" ") || !regexp.MustCompile(`"value":\s*"42"|^42 ISOLATION_PROCESS`).Match(output) {
				t.Errorf("%s gave %v:\n%s", script, err, output)
			}
		})
	}
}
