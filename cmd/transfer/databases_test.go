package transfer

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseDatabaseMap(t *testing.T) {
	for pairs, expected := range map[string]string{
		"0:3":      "map[0:3]",
		"0:1, 1:0": "map[0:1 1:0]",
		"3":        "expected SOURCE:TARGET",
		"0:":       "expected SOURCE:TARGET",
		"-1:3":     "expected SOURCE:TARGET",
		"0:3:4":    "expected SOURCE:TARGET",
		"0:3,0:4":  "source database 0 is mapped twice",
		"0:3,1:3":  "databases 0 and 1 cannot both go to database 3",
	} {
		if actual := fmt.Sprint(ParseDatabaseMap(strings.Split(pairs, ","))); !strings.Contains(actual, expected) {
			t.Errorf("%q: got %s, expected %s", pairs, actual, expected)
		}
	}
}

func TestDetectQueueLibrary(t *testing.T) {
	for key, expected := range map[string]string{
		"queue:default": "Sidekiq", "retry": "Sidekiq", "bull:mail:wait": "BullMQ", "rq:job:1": "RQ", "_kombu.binding.celery": "Celery",
		"bull:{mail}:wait": "", "user:1": "", "": "",
	} {
		if actual := DetectQueueLibrary([]byte(key)); actual != expected {
			t.Errorf("%q: got %q, expected %q", key, actual, expected)
		}
	}
}
