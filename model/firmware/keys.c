/* Commands for memory keys. */
#include "model/firmware/internal.h"

enum {
  VARIANT_BITS = 8,
  PAGE_LIST_ALIGNMENT = 64,
  MIN_LOG_PAGE = 12,
  MAX_LOG_PAGE = 30,
  MAX_FAST_PAGES = 1 << 20
};

static void describe_region(struct rnic_key_context* key, const struct rnic_create_key_in* in) {
  key->start = in->start;
  key->length = in->length;
  key->page_list = in->page_list;
  key->valid = 1;
  key->access = in->access;
  key->log_page_bytes = in->log_page_bytes;
}

static void fill_key(struct rnic_firmware* fw) {
  const struct rnic_create_key_in* in = &fw->in.create_key;
  struct rnic_key_context* key = &fw->context.key;
  /* A new variant, so that the key of the index's last life opens nothing. */
  const uint8_t variant = (uint8_t)(key->variant + 1);
  rnic_create(fw);
  key->pd = in->pd;
  key->generation = rnic_new_generation(fw);
  key->variant = variant;
  key->kind = in->kind;
  if (in->kind == RNIC_KEY_REGION) {
    describe_region(key, in);
  } else if (in->kind == RNIC_KEY_FAST_REGION) {
    key->max_pages = in->max_pages;
  }
  rnic_hold(fw, RNIC_PD, in->pd);
  fw->out.result.value = fw->number << VARIANT_BITS | variant;
  rnic_store(fw, RNIC_CONTEXT_CONTROL_CLEAR, rnic_succeed);
}

static bool valid_region(struct rnic_firmware* fw) {
  const struct rnic_create_key_in* in = &fw->in.create_key;
  const bool writable = (in->access & RNIC_ACCESS_LOCAL_WRITE) != 0 ||
                        (in->access & (RNIC_ACCESS_REMOTE_WRITE | RNIC_ACCESS_REMOTE_ATOMIC)) == 0;
  return rnic_require(fw, in->length <= UINT64_MAX - in->start, RNIC_STATUS_OUT_OF_RANGE,
                      &in->length) &&
         rnic_valid_memory(fw, &in->page_list, PAGE_LIST_ALIGNMENT, PAGE_LIST_ALIGNMENT) &&
         RNIC_IN_RANGE(fw, in->access, 0, RNIC_ALL_ACCESS) &&
         rnic_require(fw, writable, RNIC_STATUS_OUT_OF_RANGE, &in->access) &&
         RNIC_IN_RANGE(fw, in->log_page_bytes, MIN_LOG_PAGE, MAX_LOG_PAGE);
}

void rnic_create_key(struct rnic_firmware* fw) {
  const struct rnic_create_key_in* in = &fw->in.create_key;
  if (rnic_exists(fw, RNIC_PD, &in->pd) && RNIC_IN_RANGE(fw, in->kind, 0, RNIC_KEY_WINDOW_2) &&
      (in->kind != RNIC_KEY_REGION || valid_region(fw)) &&
      (in->kind != RNIC_KEY_FAST_REGION || RNIC_IN_RANGE(fw, in->max_pages, 1, MAX_FAST_PAGES))) {
    rnic_open_free(fw, RNIC_TABLE_KEYS, fill_key);
  }
}

static void change_region(struct rnic_firmware* fw) {
  const struct rnic_modify_key_in* in = &fw->in.modify_key;
  struct rnic_key_context* key = &fw->context.key;
  const bool matches = key->kind == RNIC_KEY_REGION && key->variant == (uint8_t)in->key;
  if (!rnic_require(fw, matches, RNIC_STATUS_NO_SUCH_OBJECT, &in->key)) return;
  rnic_hold(fw, RNIC_PD, in->region.pd);
  rnic_let_go(fw, RNIC_PD, key->pd);
  key->pd = in->region.pd;
  key->generation = rnic_new_generation(fw); /* no cached translation matches it */
  describe_region(key, &in->region);
  rnic_stage(fw, key, offsetof(struct rnic_key_context, parent));
  rnic_store(fw, 0, rnic_succeed);
}

void rnic_modify_key(struct rnic_firmware* fw) {
  const struct rnic_modify_key_in* in = &fw->in.modify_key;
  if (rnic_exists(fw, RNIC_PD, &in->region.pd) && valid_region(fw)) {
    rnic_open(fw, RNIC_TABLE_KEYS, in->key >> VARIANT_BITS, &in->key, change_region);
  }
}

static void free_key(struct rnic_firmware* fw) {
  const uint32_t* number = &fw->in.object.number;
  const struct rnic_key_context* key = &fw->context.key;
  /* Work requests change the variant of the other kinds. */
  const bool matches = key->kind != RNIC_KEY_REGION || key->variant == (uint8_t)*number;
  if (!rnic_require(fw, matches, RNIC_STATUS_NO_SUCH_OBJECT, number)) return;
  rnic_let_go(fw, RNIC_PD, key->pd);
  RNIC_STAGE(fw, key->variant);
  rnic_destroy(fw, rnic_succeed);
}

void rnic_destroy_key(struct rnic_firmware* fw) {
  const uint32_t* number = &fw->in.object.number;
  rnic_open(fw, RNIC_TABLE_KEYS, *number >> VARIANT_BITS, number, free_key);
}
