cmake_minimum_required(VERSION 3.16)
project(kosim_retrieval NONE)

find_package(ament_cmake REQUIRED)
ament_python_install_package(${PROJECT_NAME})
install(PROGRAMS scripts/retriever DESTINATION lib/${PROJECT_NAME})
ament_package()
