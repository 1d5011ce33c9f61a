// Connecting, and the events that tell how it goes.
#include <algorithm>
#include <cstring>

#include "testbench/libverbs/cm.h"

using namespace rnicsim::verbs;
using namespace rnicsim::verbs::library;

namespace {

constexpr std::uint8_t kMaxRetries = 7;

struct Event : rdma_cm_event {
  CmEvent news;
  bool counted = false;  ///< among its identifier's unacknowledged ones
};

void set_private_data(CmOffer& offer, const void* data, std::uint8_t bytes) {
  offer.private_bytes = data == nullptr ? 0 : bytes;
  std::copy_n(static_cast<const std::uint8_t*>(data), offer.private_bytes,
              offer.private_data.begin());
}

CmOffer offer_of(const CmId& id, const rdma_conn_param* wanted) {
  CmOffer offer{.id = id.handle,
                .responder_resources = id.responder_resources,
                .initiator_depth = id.initiator_depth,
                .retry_count = kMaxRetries,
                .rnr_retry = kMaxRetries};
  if (wanted != nullptr) {
    set_private_data(offer, wanted->private_data, wanted->private_data_len);
    offer.qpn = wanted->qp_num;
    offer.srq = wanted->srq;
  }
  if (wanted != nullptr && id.qp_type == IBV_QPT_RC) {
    if (wanted->responder_resources != RDMA_MAX_RESP_RES) {
      offer.responder_resources = wanted->responder_resources;
    }
    if (wanted->initiator_depth != RDMA_MAX_INIT_DEPTH) {
      offer.initiator_depth = wanted->initiator_depth;
    }
    offer.retry_count = wanted->retry_count;
    offer.rnr_retry = wanted->rnr_retry_count;
  }
  if (id.qp != nullptr) {
    offer.qpn = id.qp->qp_num;
    offer.srq = id.qp->srq != nullptr ? 1 : 0;
  }
  return offer;
}

void set_parameters(Event& event, const CmId& id) {
  const CmOffer& offer = event.news.offer;
  const void* data = offer.private_bytes == 0 ? nullptr : offer.private_data.data();
  if (id.qp_type == IBV_QPT_UD) {
    event.param.ud = {data, offer.private_bytes, event.news.ah, offer.qpn, offer.qkey};
    return;
  }
  event.param.conn = {.private_data = data,
                      .private_data_len = offer.private_bytes,
                      .responder_resources = offer.responder_resources,
                      .initiator_depth = offer.initiator_depth,
                      .retry_count = offer.retry_count,
                      .rnr_retry_count = offer.rnr_retry,
                      .srq = offer.srq,
                      .qp_num = offer.qpn};
}

/// Null if it cannot be had, which rejects the request.
CmId* welcome(Event& event) {
  const CmEvent& news = event.news;
  CmId* listener = find_id(news.listener);
  if (listener == nullptr) {
    ask(Op::kDestroy, Target{news.id});
    return nullptr;
  }
  event.listen_id = listener;
  CmId* id = add_id(news.id, listener->channel, listener->context, listener->ps);
  id->responder_resources = std::min(news.offer.responder_resources, kMaxReads);
  id->initiator_depth = std::min(news.offer.initiator_depth, kMaxReads);
  if (id->learn(news.route) == 0 && (!listener->synchronous || rdma_migrate_id(id, nullptr) == 0)) {
    return id;
  }
  rdma_destroy_id(id);
  return nullptr;
}

void fail_as(Event& event, rdma_cm_event_type type) {
  event.event = type;
  event.status = -errno;
}

void on_join(Event& event, CmId& id) {
  const ibv_gid& gid = event.news.ah.grh.dgid;
  const auto group = std::ranges::find(id.groups, gid_of(gid), &CmId::Group::address);
  if (group == id.groups.end()) return;
  event.param.ud.private_data = group->context;
  if (id.qp == nullptr || !group->receives) return;
  group->attached = id.qp;
  if (ibv_attach_mcast(id.qp, &gid, 0) != 0) fail_as(event, RDMA_CM_EVENT_MULTICAST_ERROR);
}

/// What the library does before the program sees an event.
void act_on(Event& event, CmId& id) {
  switch (event.event) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      if (id.learn(event.news.route) != 0) fail_as(event, RDMA_CM_EVENT_ADDR_ERROR);
      break;
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
    case RDMA_CM_EVENT_CONNECT_REQUEST:
      id.route.path_rec = &id.path;
      id.route.num_paths = 1;
      break;
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
      if (id.qp == nullptr) break;
      event.event = RDMA_CM_EVENT_ESTABLISHED;
      if (id.start_qp() != 0 || status_of(ask(Op::kCmEstablish, Target{id.handle})) != 0) {
        fail_as(event, RDMA_CM_EVENT_CONNECT_ERROR);
        id.stop_qp();
      }
      break;
    case RDMA_CM_EVENT_REJECTED:
      id.stop_qp();
      break;
    case RDMA_CM_EVENT_MULTICAST_JOIN:
      on_join(event, id);
      break;
    default:
      break;
  }
}

}  // namespace

void CmId::acknowledge_event() {
  if (event != nullptr) rdma_ack_cm_event(event);
  event = nullptr;
}

int CmId::complete() {
  if (!synchronous) return 0;
  acknowledge_event();
  if (rdma_get_cm_event(channel, &event) != 0) return -1;
  if (event->status == 0) return 0;
  return status_of(event->status < 0 ? event->status : -ECONNREFUSED);
}

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  if (event == nullptr) return status_of(-EINVAL);
  for (;;) {
    CmEvent news;
    if (!next_event(channel->fd, Op::kCmTakeEvent, static_cast<CmChannel*>(channel)->handle,
                    news)) {
      return -1;
    }
    auto next = std::make_unique<Event>(Event{{.event = news.type, .status = news.status}, news});
    const bool is_request = news.type == RDMA_CM_EVENT_CONNECT_REQUEST;
    CmId* id = is_request ? welcome(*next) : find_id(news.id);
    if (id == nullptr) continue;
    next->id = id;
    // A program may destroy a request's identifier while it has the event.
    next->counted = !is_request;
    if (next->counted) id->events.add();
    set_parameters(*next, *id);
    act_on(*next, *id);
    *event = next.release();
    return 0;
  }
}

int rdma_ack_cm_event(rdma_cm_event* event) {
  if (event == nullptr) return status_of(-EINVAL);
  const std::unique_ptr<Event> own(static_cast<Event*>(event));
  if (own->counted) CmId::of(event->id).events.remove(1);
  return 0;
}

int rdma_connect(rdma_cm_id* id, rdma_conn_param* conn_param) {
  CmId& own = CmId::of(id);
  return status_of(ask(Op::kCmConnect, offer_of(own, conn_param))) != 0 ? -1 : own.complete();
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* conn_param) {
  CmId& own = CmId::of(id);
  const CmOffer offer = offer_of(own, conn_param);
  if (id->qp_type == IBV_QPT_UD) return status_of(ask(Op::kCmAccept, offer));
  if (own.start_qp(offer.responder_resources, offer.initiator_depth) != 0) return -1;
  const std::int64_t result = ask(Op::kCmAccept, offer);
  if (result >= 0) return own.complete();
  own.stop_qp();
  return status_of(result);
}

int rdma_reject(rdma_cm_id* id, const void* private_data, std::uint8_t private_data_len) {
  CmOffer offer{CmId::of(id).handle};
  set_private_data(offer, private_data, private_data_len);
  return status_of(ask(Op::kCmReject, offer));
}

int rdma_establish(rdma_cm_id* id) {
  if (id->qp != nullptr) return status_of(-EINVAL);
  return status_of(ask(Op::kCmEstablish, Target{CmId::of(id).handle}));
}

int rdma_notify(rdma_cm_id* id, ibv_event_type event) {
  if (event != IBV_EVENT_COMM_EST) return status_of(-EINVAL);
  return status_of(ask(Op::kCmEstablish, Target{CmId::of(id).handle}));
}

int rdma_disconnect(rdma_cm_id* id) {
  CmId& own = CmId::of(id);
  if (own.stop_qp() != 0 || status_of(ask(Op::kCmDisconnect, Target{own.handle})) != 0) return -1;
  const bool told = own.event != nullptr && own.event->event == RDMA_CM_EVENT_DISCONNECTED;
  return told ? 0 : own.complete();
}

int rdma_get_request(rdma_cm_id* listen, rdma_cm_id** id) {
  CmId& listener = CmId::of(listen);
  if (!listener.synchronous) return status_of(-EINVAL);
  rdma_cm_event* event = nullptr;
  if (rdma_get_cm_event(listen->channel, &event) != 0) return -1;
  if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST) {
    rdma_ack_cm_event(event);
    return status_of(-EINVAL);
  }
  rdma_cm_id* request = event->id;
  request->event = event;
  std::optional<ibv_qp_init_attr> wanted = listener.qp_for_requests;
  if (wanted && rdma_create_qp(request, listen->pd, &*wanted) != 0) {
    const int error = errno;
    rdma_destroy_id(request);
    return status_of(-error);
  }
  *id = request;
  return 0;
}
