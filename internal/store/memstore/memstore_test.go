package memstore

import (
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/storetest"
)

func TestStore(t *testing.T) { storetest.Run(t, func(*testing.T) store.Store { return New() }) }
