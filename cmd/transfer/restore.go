package transfer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sluice/shardd"
	"sluice/shardd/store"
)

// RestoreDatabase loads and commits one source database from the data directories of a backup.
func (t *Target) RestoreDatabase(ctx context.Context, directories []string, source int) error {
	keyCount, err := t.loadBackup(ctx, directories, source)
	if err != nil {
		t.Close()
		return fmt.Errorf("%w; nothing was changed", err)
	}
	if err := t.Commit(ctx); err != nil {
		return err
	}
	database, _ := t.Databases.Lookup(source)
	fmt.Fprintf(t.cluster.Out, "Restored %s into database %d.\n", formatCount(keyCount, "key"), database)
	return nil
}

func (t *Target) loadBackup(ctx context.Context, directories []string, source int) (keyCount int64, err error) {
	if !t.MayReplace {
		if err := t.CheckEmpty(ctx); err != nil {
			if occupied, ok := errors.AsType[*notEmptyError](err); ok {
				occupied.advice = "Give --replace to replace them, or --into with another database"
			}
			return 0, err
		}
	}
	now := time.Now().UnixMilli()
	err = shardd.ReadDatabase(ctx, directories, source, func(key []byte, item *store.Item) error {
		if item.Expires != 0 && item.Expires < now {
			return nil
		}
		keyCount++
		return t.LoadItem(ctx, source, key, item)
	})
	if err == nil && keyCount == 0 {
		err = fmt.Errorf("the backup has no keys in database %d that have not expired", source)
	}
	return keyCount, err
}
