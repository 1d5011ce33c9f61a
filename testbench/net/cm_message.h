// The connection manager's messages, whose layouts are in model/protocol.
#pragma once

#include "model/protocol/cm_message.h"

namespace rnicsim::testbench::net {

using protocol::build_cm_message;
using protocol::build_ip_cm_header;
using protocol::cm_timeout_ns;
using protocol::CmKind;
using protocol::CmMessage;
using protocol::CmPath;
using protocol::CmSubject;
using protocol::IpCmHeader;
using protocol::kMadBytes;
using protocol::Mad;
using protocol::parse_cm_message;
using protocol::parse_ip_cm_header;
using protocol::private_bytes;
using protocol::RejectReason;
using protocol::service_id_of;
using protocol::SidrStatus;

}  // namespace rnicsim::testbench::net
