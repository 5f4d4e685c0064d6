// Command stock runs a cell on a daemon with nothing but the generated Connect client. Unlike package
// client, it does not check the receipt.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"net/http"
	"os"

	"connectrpc.com/connect"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1/plimsollv1connect"
)

func main() {
	url := cmp.Or(os.Getenv("PLIMSOLL_URL"), "http://127.0.0.1:8750")
	service := plimsollv1connect.NewSandboxServiceClient(http.DefaultClient, url)
	ctx, call := connect.NewClientContext(context.Background())
	call.RequestHeader().Set("Authorization", "Bearer "+os.Getenv("PLIMSOLL_TOKEN"))
	answer, err := service.Run(ctx, &pb.RunRequest{
		Protocol: 1,
		Payload: &pb.RunRequest_Code{Code: &pb.Code{
			Language: pb.Language_LANGUAGE_JAVASCRIPT,
			Source:   "6 * 7",
		}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(answer.GetResult().GetValue(), answer.GetIsolation())
}
