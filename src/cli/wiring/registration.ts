import { RegistrationController, type RegistrationOptions } from "../../controllers/registration/hub/controller.ts";
import type { HubControllers, HubOptions } from "./wiring.ts";

export const registrationControllers: HubControllers = {
  registration: ({ cluster, pipeline, options }) =>
    new RegistrationController(cluster, pipeline, options as HubOptions & RegistrationOptions),
};
