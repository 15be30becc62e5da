package store

import "sluice/shardd/store/hash"

// A hashView is a copy of a hash without its expired fields.
type hashView struct{ original, visible *hash.Hash }

// SetPaused starts or ends a time in which reads treat what has expired as missing, but delete nothing.
// Nothing may be written meanwhile, and Expire must not be called.
func (k *Keyspace) SetPaused(isPaused bool) { k.isPaused, k.lastView = isPaused, hashView{} }

// IsPaused returns what SetPaused was last given.
func (k *Keyspace) IsPaused() bool { return k.isPaused }

// hideExpiredFields gives a hash item a copy without them, and reports whether anything is left of it.
func (k *Keyspace) hideExpiredFields(item *Item) (found bool) {
	h, isHash := item.Value.(*hash.Hash)
	if !isHash || !k.hasExpired(h.NextExpiry()) {
		return true
	}
	if k.lastView.original != h {
		k.lastView = hashView{h, h.Clone().(*hash.Hash)}
	}
	visible := k.lastView.visible
	for k.hasExpired(visible.NextExpiry()) {
		visible.DeleteExpired(visible.AppendExpired(nil, k.Now, fieldsPerBatch))
	}
	if item.Value = visible; visible.Len() == 0 {
		*item = Item{}
	}
	return item.Value != nil
}
