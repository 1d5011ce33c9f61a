/* The event handler, and a command's way from its doorbell to its reply. */
#include "model/firmware/bring_up.h"
#include "model/firmware/health.h"
#include "model/firmware/internal.h"

enum {
  FIRMWARE_MAJOR = 1,
  FIRMWARE_MINOR = 0,
  INTERFACE_REVISION = 1,
  INLINE_WORDS = RNIC_COMMAND_INLINE_BYTES / 4,
  REPLY_OFFSET = offsetof(struct rnic_command_entry, output)
};

_Static_assert(sizeof(struct rnic_command_entry) == 64, "as INIT_QUEUE_LOW says");
_Static_assert(sizeof(struct rnic_result) == RNIC_COMMAND_INLINE_BYTES, "needs no mailbox");

static uint64_t entry_address(struct rnic_firmware* fw) {
  const uint64_t high = rnic_read(fw->bus, RNIC_INIT_QUEUE_HIGH);
  const uint32_t low = rnic_read(fw->bus, RNIC_INIT_QUEUE_LOW) & RNIC_INIT_QUEUE_LOW_ADDRESS;
  return (high << 32U | low) + fw->self->slot * sizeof(struct rnic_command_entry);
}

static void start_dma(struct rnic_firmware* fw, uint64_t address, uint32_t control,
                      rnic_step next) {
  rnic_write(fw->bus, RNIC_DMA_ADDRESS_LOW, (uint32_t)address);
  rnic_write(fw->bus, RNIC_DMA_ADDRESS_HIGH, (uint32_t)(address >> 32U));
  rnic_write(fw->bus, RNIC_DMA_CONTROL, control | RNIC_DMA_CONTROL_START);
  fw->next = next;
}

static void fetch(struct rnic_firmware* fw, uint64_t address, uint32_t bytes, rnic_step next) {
  start_dma(fw, address, RNIC_PUT(RNIC_DMA_CONTROL_BYTES, bytes), next);
}

/* After fetch(). False if the host refused it. */
static bool collect(struct rnic_firmware* fw, uint32_t* words, uint32_t bytes) {
  if ((rnic_read(fw->bus, RNIC_DMA_STATUS) & RNIC_DMA_STATUS_FAILED) != 0) return false;
  for (uint32_t i = 0; i < bytes / 4; ++i) words[i] = rnic_read(fw->bus, RNIC_DMA_DATA(i));
  return true;
}

static void send(struct rnic_firmware* fw, uint64_t address, const uint32_t* words, uint32_t bytes,
                 rnic_step next) {
  for (uint32_t i = 0; i < bytes / 4; ++i) rnic_write(fw->bus, RNIC_DMA_DATA(i), words[i]);
  start_dma(fw, address, RNIC_PUT(RNIC_DMA_CONTROL_BYTES, bytes) | RNIC_DMA_CONTROL_WRITE, next);
}

static void end_command(struct rnic_firmware* fw) { fw->next = NULL; }

/* One write carries the result and the ownership, behind the output mailbox. */
static void hand_back(struct rnic_firmware* fw, enum rnic_delivery delivery) {
  rnic_copy(fw->entry.fields.output, &fw->out.result, sizeof fw->out.result);
  fw->entry.fields.status_own = (uint8_t)(delivery << 1U);
  send(fw, entry_address(fw) + REPLY_OFFSET, &fw->entry.words[REPLY_OFFSET / 4],
       sizeof fw->entry - REPLY_OFFSET, end_command);
}

static void reply(struct rnic_firmware* fw) { hand_back(fw, RNIC_DELIVERY_OK); }

void rnic_succeed(struct rnic_firmware* fw) {
  if (fw->output_bytes > RNIC_COMMAND_INLINE_BYTES) {
    send(fw, fw->entry.fields.output_mailbox, &fw->out.words[INLINE_WORDS],
         fw->output_bytes - RNIC_COMMAND_INLINE_BYTES, reply);
  } else {
    reply(fw);
  }
}

void rnic_refuse(struct rnic_firmware* fw, enum rnic_status status, const void* argument) {
  fw->out.result.status = (uint8_t)status;
  if (argument != NULL) {
    fw->out.result.argument = (uint16_t)((const uint8_t*)argument - (const uint8_t*)&fw->in);
  }
  reply(fw);
}

static void on_mailbox(struct rnic_firmware* fw) {
  const struct rnic_command command = rnic_find_command(fw->in.object.opcode);
  if (collect(fw, &fw->in.words[INLINE_WORDS], command.input_bytes - RNIC_COMMAND_INLINE_BYTES)) {
    command.start(fw);
  } else {
    hand_back(fw, RNIC_DELIVERY_BAD_INPUT_MAILBOX);
  }
}

static enum rnic_delivery check_entry(const struct rnic_command_entry* entry) {
  const uint32_t longest = RNIC_COMMAND_INLINE_BYTES + RNIC_MAILBOX_BYTES;
  if (entry->type != RNIC_COMMAND_TYPE) return RNIC_DELIVERY_BAD_TYPE;
  if (entry->input_length < sizeof(uint32_t) || entry->input_length > longest) {
    return RNIC_DELIVERY_BAD_INPUT_LENGTH;
  }
  if (entry->output_length < sizeof(struct rnic_result) || entry->output_length > longest) {
    return RNIC_DELIVERY_BAD_OUTPUT_LENGTH;
  }
  if (entry->input_length > RNIC_COMMAND_INLINE_BYTES && entry->input_mailbox == 0) {
    return RNIC_DELIVERY_BAD_INPUT_MAILBOX;
  }
  if (entry->output_length > RNIC_COMMAND_INLINE_BYTES && entry->output_mailbox == 0) {
    return RNIC_DELIVERY_BAD_OUTPUT_MAILBOX;
  }
  return RNIC_DELIVERY_OK;
}

static void accept(struct rnic_firmware* fw) {
  const struct rnic_command_entry* entry = &fw->entry.fields;
  rnic_copy(&fw->in, entry->input, sizeof entry->input);
  const struct rnic_command command = rnic_find_command(fw->in.object.opcode);
  if (!(rnic_require(fw, command.start != NULL, RNIC_STATUS_UNKNOWN_OPCODE, NULL) &&
        rnic_require(fw, rnic_may_give(fw, fw->in.object.opcode), RNIC_STATUS_NOT_PERMITTED,
                     NULL) &&
        rnic_require(fw, entry->input_length >= command.input_bytes, RNIC_STATUS_SHORT_INPUT,
                     NULL) &&
        rnic_require(fw, entry->output_length >= command.output_bytes, RNIC_STATUS_SHORT_OUTPUT,
                     NULL))) {
    return;
  }
  fw->output_bytes = command.output_bytes;
  rnic_zero(&fw->out, command.output_bytes);
  if (command.input_bytes > RNIC_COMMAND_INLINE_BYTES) {
    fetch(fw, entry->input_mailbox, command.input_bytes - RNIC_COMMAND_INLINE_BYTES, on_mailbox);
  } else {
    command.start(fw);
  }
}

static void on_entry(struct rnic_firmware* fw) {
  if (!collect(fw, fw->entry.words, sizeof fw->entry)) {
    /* If the cause is a reset of the VF, that must not look as if it were over. */
    rnic_write(fw->bus, RNIC_INIT_STATUS,
               rnic_read(fw->bus, RNIC_INIT_STATUS) | RNIC_INIT_STATUS_QUEUE_FAULT);
    end_command(fw);
    return;
  }
  if ((fw->entry.fields.status_own & RNIC_OWNER_FIRMWARE) == 0) {
    end_command(fw);
    return;
  }
  rnic_zero(&fw->out.result, sizeof fw->out.result);
  const enum rnic_delivery delivery = check_entry(&fw->entry.fields);
  if (delivery == RNIC_DELIVERY_OK) {
    accept(fw);
  } else {
    hand_back(fw, delivery);
  }
}

static void start_next_command(struct rnic_firmware* fw) {
  if (!rnic_choose_function(fw)) return;
  const uint32_t rung = rnic_read(fw->bus, RNIC_INIT_DOORBELL);
  if (rung == 0) return;
  do {
    fw->self->slot = (fw->self->slot + 1) % RNIC_COMMAND_SLOTS;
  } while ((rung & 1U << fw->self->slot) == 0);
  rnic_write(fw->bus, RNIC_INIT_DOORBELL, 1U << fw->self->slot);
  fetch(fw, entry_address(fw), sizeof fw->entry, on_entry);
}

void rnic_firmware_init(struct rnic_firmware* fw, struct rnic_bus* bus) {
  rnic_zero(fw, offsetof(struct rnic_firmware, vfs));
  fw->bus = bus;
  rnic_boot_functions(fw);
  rnic_write(bus, RNIC_INIT_REVISION,
             RNIC_PUT(RNIC_INIT_REVISION_MAJOR, FIRMWARE_MAJOR) |
                 RNIC_PUT(RNIC_INIT_REVISION_MINOR, FIRMWARE_MINOR));
  rnic_write(bus, RNIC_INIT_INTERFACE, RNIC_PUT(RNIC_INIT_INTERFACE_REVISION, INTERFACE_REVISION));
  rnic_write(bus, RNIC_CORE_EVENTS, RNIC_CORE_EVENTS_RESET);
}

static void boot(struct rnic_firmware* fw, struct rnic_bus* bus) {
  rnic_firmware_init(fw, bus);
  rnic_start_bring_up(fw);
}

void rnic_firmware_run(struct rnic_firmware* fw, struct rnic_bus* bus) {
  const uint32_t events = rnic_read(bus, RNIC_CORE_EVENTS);
  rnic_write(bus, RNIC_CORE_EVENTS, events);
  if ((events & RNIC_CORE_EVENTS_RESET) != 0) boot(fw, bus);
  fw->bus = bus;
  if ((events & RNIC_CORE_EVENTS_LINK) != 0) rnic_on_link(fw);
  rnic_serve_health(bus, events);

  /* A command has one request under way at a time. */
  const bool dma_done = (events & RNIC_CORE_EVENTS_DMA_DONE) != 0;
  const bool context_done = (events & RNIC_CORE_EVENTS_CONTEXT_DONE) != 0;
  if (fw->next != NULL && (dma_done || (context_done && rnic_context_done(fw)))) fw->next(fw);
  if (fw->next == NULL) start_next_command(fw);
}
