package slot

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
)

func TestSettingsKeepAnyBytes(t *testing.T) {
	published := &Map{Epoch: 7}
	changed := published.Clone()
	if err := changed.ChangeSettings(func(values map[string]string) error {
		values["user/\xff"], values["config/a"] = "\x00\xfe", ""
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	encoded, _ := json.Marshal(changed.Clone())
	var decoded Map
	if err := json.Unmarshal(encoded, &decoded); err != nil || !reflect.DeepEqual(decoded.Settings, changed.Settings) || decoded.Settings.Epoch != 7 {
		t.Fatalf("decoded %+v with error %v, expected %+v", decoded.Settings, err, changed.Settings)
	}
	if len(published.Settings.Values) != 0 {
		t.Fatal("the published map was modified")
	}
}

func TestSettingsPastTheLimitChangeNothing(t *testing.T) {
	m := &Map{Epoch: 1}
	err := m.ChangeSettings(func(values map[string]string) error {
		values["function/large"] = strings.Repeat("x", MaxSettingsSize)
		return nil
	})
	if !errors.Is(err, ErrSettingsSize) || m.Settings.Epoch != 0 {
		t.Fatalf("got error %v and epoch %d", err, m.Settings.Epoch)
	}
}
