/**
 * anywidget drops every message to a widget that took two seconds to start, for good. A page that
 * is busy drawing another view is enough, so such a widget is given its messages back.
 */

import type { AnyModel } from "@anywidget/types";

type Handler = (message: object) => Promise<void>;

/** The members of ipywidgets' `WidgetModel` that this needs. Other hosts' models lack them. */
interface JupyterModel {
  _handle_comm_msg: Handler;
  comm: { on_msg(handler: Handler): void; send(data: object): void };
}

export async function restoreHearing(model: AnyModel): Promise<void> {
  const own = (await model.widget_manager.get_model(model.get("_id"))) as unknown as JupyterModel;
  await own._handle_comm_msg({ content: { data: {} } }).catch(() => {
    const plain: JupyterModel = Object.getPrototypeOf(Object.getPrototypeOf(own));
    own.comm.on_msg(plain._handle_comm_msg.bind(own));
    own.comm.send({ method: "request_state" });
  });
}
