import { RegistrationController } from "../../controllers/registration/hub/controller.ts";
import type { HubControllers } from "./wiring.ts";

export const registrationControllers: HubControllers = {
  registration: ({ cluster, pipeline, options }) => new RegistrationController(cluster, pipeline, options),
};
